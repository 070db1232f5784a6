"""The Approval kind, and a Gate's terms for it."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, field_validator

from evalops.api.base import MESSAGE, READY, Column, Model, Resource, Status, Validation
from evalops.api.fields import NAME_PATTERN, PATTERN_ADVICE, Duration, Name, Subject

ApprovedDecision = Literal["conditionalGo", "limitedGo", "exception"]
DecisionName = Literal["go", "noGo"] | ApprovedDecision

RESULT_NAME_PATTERN = rf"{NAME_PATTERN[:-1]}\.{NAME_PATTERN[1:]}"
_TIME_PATTERN = r"^2[0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,9})?(Z|[-+][0-9]{2}:[0-9]{2})$"
PATTERN_ADVICE[RESULT_NAME_PATTERN] = "a GateResult's name: the run, a dot and the gate"
PATTERN_ADVICE[_TIME_PATTERN] = "a time with its zone, such as 2027-03-01T12:00:00Z"

_Text = Annotated[str, Field(min_length=1, max_length=2048)]


class ApprovalTerms(Model):
    groups: list[Subject] = Field(min_length=1, max_length=16, description="An approver must be in one of these.")
    count: int = Field(1, ge=1, le=16, description="How many distinct people must approve each failing rule.")
    max_duration: Duration = Field("30d", description="An Approval that is made for longer does not count.")
    allow_exceptions: bool = Field(False, description="Whether a blocked rule can be lifted.")


class ApprovalSpec(Model):
    gate_result: str = Field(pattern=RESULT_NAME_PATTERN, max_length=127, description="The GateResult, as run.gate.")
    gate_result_uid: Subject = Field(alias="gateResultUID", description="Its UID. No successor inherits an Approval.")
    approver: Subject = Field(description="Your Kubernetes user name. Admission refuses any other.")
    groups: list[Subject] = Field(min_length=1, max_length=16, description="Groups of yours that the Gate names.")
    rules: list[Name] = Field(min_length=1, max_length=32, description="The failing rules that you accept.")
    decision: ApprovedDecision = Field(description="exception for a blocked rule, else conditionalGo or limitedGo.")
    scope: Name | None = Field(None, description="Under limitedGo, what a promotion check must name. Else a note.")
    conditions: list[_Text] = Field([], max_length=16, description="What you ask in return. Recorded, not enforced.")
    reason: _Text = Field(description="Why the failures are acceptable.")
    expires_at: str = Field(pattern=_TIME_PATTERN, max_length=40, description="When it stops counting.")

    validations = (
        Validation("self.decision != 'limitedGo' || has(self.scope)", "limitedGo needs a scope"),
        Validation("self == oldSelf", "an Approval cannot be changed: delete it, and make another"),
    )

    @field_validator("expires_at")
    @classmethod
    def _is_on_the_calendar(cls, time: str) -> str:
        datetime.fromisoformat(time)
        return time


class Approval(Resource):
    """An expiring acceptance of named failures of one GateResult."""

    plural = "approvals"
    short_names = ("evapproval",)
    columns = (
        Column("Result", ".spec.gateResult"),
        Column("Approver", ".spec.approver"),
        Column("Decision", ".spec.decision"),
        Column("Expires", ".spec.expiresAt"),
        READY,
        MESSAGE,
    )

    kind: Literal["Approval"] = "Approval"
    spec: ApprovalSpec = Field(description="Who accepts what, and until when.")
    status: Status = Field(default_factory=Status, description="Whether it counts, and why.")
