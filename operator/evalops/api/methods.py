"""An Evaluator's ways to judge that call no model, apart from checks."""

from typing import Literal

from pydantic import Field, field_validator

from evalops.api.base import Model
from evalops.api.fields import AnswerTemplate, Duration, Image, Rate, Subject, seconds


class Sandboxed(Model):
    timeout: Duration = Field("10s", description="The CPU time for one case, at most 1h.")
    image: Image | None = Field(
        None, description="The runner image with further packages, for a cluster. A laptop uses its own packages."
    )

    @field_validator("timeout")
    @classmethod
    def _within_an_hour(cls, timeout: str) -> str:
        if seconds(timeout) > 3600:
            raise ValueError("the sandbox allows at most 1h")
        return timeout


class Script(Sandboxed):
    source: str = Field(min_length=1, max_length=131072, description="Python that defines `evaluate(case, result)`.")


class Code(Sandboxed):
    program: AnswerTemplate = Field(description="A template of a Python program, which must run to its end.")


class Retrieval(Model):
    k: int = Field(10, ge=1, le=1_000_000, description="The rank at which recall, precision and ndcg are cut off.")
    metric: Literal["recall", "precision", "ndcg", "mrr", "map"] = Field(
        "recall", description="The measure that is a case's score. All five are reported."
    )
    min: Rate = Field(1.0, description="The lowest score with which a case passes.")


class Reviewers(Model):
    count: int = Field(
        1, ge=1, le=9, description="How many people label each answer. If they differ, one more decides."
    )
    groups: list[Subject] = Field(
        [], max_length=16, description="A reviewer must be in one of these. By default, anyone who may create Reviews."
    )


class Panel(Model):
    reviewers: Reviewers = Field(default_factory=Reviewers, description="Who labels the answers.")
    deadline: Duration = Field("7d", description="How long they have, from the run's last result. Then the run fails.")


class Human(Panel):
    rubric: AnswerTemplate = Field(description="A template of what to judge by, shown beside each answer.")


class Referral(Panel):
    below_confidence: Rate = Field(description="People decide where the judge states less confidence, or none.")
