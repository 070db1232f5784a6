"""The GateResult kind."""

from typing import Literal

from pydantic import Field

from evalops.api.approval import ApprovalTerms, DecisionName
from evalops.api.base import MESSAGE, READY, Column, Metadata, Model, Resource, Status, Validation
from evalops.api.fields import Digest, Labels, Name
from evalops.api.verdict import GateOutcome, Objection, RuleResult, Verdict


class Pin(Model):
    name: Name = Field(description="The object's name.")
    version: str | None = Field(None, description="Its version when the run started.")
    digest: Digest = Field(description="The digest of its content.")


class TargetPin(Model):
    kind: str = Field(description="The kind of target.")
    name: str | None = Field(None, description="The model, image, function or path that was called.")
    digest: Digest = Field(description="The digest of the target's spec.")


class ImagePin(Model):
    reference: str = Field(description="The image, as the run names it.")
    digest: str = Field(description="The digest that was pulled, which promotion checks match.")


class GateResultSpec(Model):
    run: Name = Field(description="The EvalRun.")
    run_uid: str = Field(alias="runUID", description="Its UID, which tells it from another run of the same name.")
    gate: Name = Field(description="The Gate.")
    target: TargetPin = Field(description="What was evaluated.")
    components: Labels = Field({}, description="The run's components.")
    plan_digest: Digest | None = Field(None, description="The digest of all that was pinned, if the run ever started.")
    gate_digest: Digest | None = Field(None, description="The digest of the Gate's content.")
    approval: ApprovalTerms | None = Field(None, description="The Gate's terms for Approvals, as they were pinned.")
    earlier_attempts: int = Field(0, description="Earlier runs of this candidate on the same cases and evaluators.")
    datasets: list[Pin] = Field([], description="The Datasets that were pinned.")
    evaluators: list[Pin] = Field([], description="The Evaluators that were pinned.")
    providers: list[Pin] = Field([], description="The Providers that were pinned.")

    validations = (Validation("self == oldSelf", "a GateResult's spec cannot be changed"),)


class GateResultStatus(Status):
    outcome: GateOutcome = Field("pending", description="The verdict. It leaves pending once, then never changes.")
    decision: DecisionName = Field("noGo", description="Whether the candidate may be promoted.")
    scopes: list[str] | None = Field(None, description="Under limitedGo, the scopes that a promotion check may name.")
    expires_at: str | None = Field(None, description="When the Approvals behind the decision no longer suffice.")
    image: ImagePin | None = Field(None, description="The image that gave the answers.")
    rules: list[RuleResult] | None = Field(None, description="What each rule gave.")
    objections: list[Objection] | None = Field(None, description="What else kept the gate from passing.")

    validations = (
        Validation("oldSelf.outcome == 'pending' || self.outcome == oldSelf.outcome", "a verdict cannot be changed"),
    )


def result_name(run: str, gate: str) -> str:
    return f"{run}.{gate}"


class GateResultMetadata(Metadata):
    name: str


class GateResult(Resource):
    """One run's verdict under one gate, named <run>.<gate>. Only the operator writes it."""

    plural = "gateresults"
    short_names = ("evgr",)
    columns = (Column("Outcome", ".status.outcome"), Column("Decision", ".status.decision"), READY, MESSAGE)

    kind: Literal["GateResult"] = "GateResult"
    metadata: GateResultMetadata
    spec: GateResultSpec = Field(description="What was judged.")
    status: GateResultStatus = Field(default_factory=GateResultStatus, description="The verdict.")

    def verdict(self) -> Verdict | None:
        """None while it is pending."""
        status = self.status
        if status.outcome == "pending":
            return None
        rules, objections = status.rules or [], status.objections or []
        return Verdict(gate=self.spec.gate, outcome=status.outcome, message="", rules=rules, objections=objections)
