"""The Review kind."""

from typing import Literal

from pydantic import Field

from evalops.api.base import MESSAGE, READY, Column, Model, Resource, Status, Validation
from evalops.api.fields import Name, Subject

MAX_LABELS, MAX_REASON = 500, 1000


class Label(Model):
    case_id: str = Field(min_length=1, max_length=512, description="The case's id.")
    dataset: Name | None = Field(None, description="Its Dataset. Needed only if two of the run's have this id.")
    trial: int = Field(0, ge=0, description="Its trial, counted from 0.")
    passed: bool = Field(description="Whether the answer meets the rubric.")
    reason: str | None = Field(None, max_length=MAX_REASON, description="Why it does or does not.")


class ReviewSpec(Model):
    run: Name = Field(description="The EvalRun.")
    run_uid: Subject = Field(alias="runUID", description="Its UID. No later run of that name inherits a Review.")
    evaluator: Name = Field(description="The Evaluator that asked for people.")
    reviewer: Subject = Field(description="Your Kubernetes user name. Admission refuses any other.")
    groups: list[Subject] = Field([], max_length=16, description="Groups of yours that the Evaluator names.")
    labels: list[Label] = Field(
        min_length=1, max_length=MAX_LABELS, description="Your verdicts. Your first for an answer stands."
    )

    validations = (Validation("self == oldSelf", "a Review cannot be changed"),)


class Review(Resource):
    """A person's labels for cases of one run."""

    plural = "reviews"
    short_names = ("evreview",)
    columns = (
        Column("Run", ".spec.run"),
        Column("Evaluator", ".spec.evaluator"),
        Column("Reviewer", ".spec.reviewer"),
        READY,
        MESSAGE,
    )

    kind: Literal["Review"] = "Review"
    spec: ReviewSpec = Field(description="Who says what of which answers.")
    status: Status = Field(default_factory=Status, description="Whether it counts, and why.")
