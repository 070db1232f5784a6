"""The EvalRun kind."""

from typing import Literal

from pydantic import Field, field_validator

from evalops.api.base import MESSAGE, READY, Column, Model, Resource, Status, Validation
from evalops.api.execution import Execution
from evalops.api.fields import Digest, Labels, Reference, name_of
from evalops.api.selection import Baseline, Select
from evalops.api.targets import Target
from evalops.api.verdict import EvaluatorSummary, GateOutcome, Summary

FinalPhase = Literal["Completed", "Failed", "Cancelled"]
Phase = Literal["Pending", "Queued", "Running", "Reviewing"] | FinalPhase


def _unchanged(*fields: str) -> Validation:
    same = "(has(self.{0}) == has(oldSelf.{0}) && (!has(self.{0}) || self.{0} == oldSelf.{0}))"
    return Validation(
        " && ".join(map(same.format, fields)),
        "an EvalRun cannot be edited, apart from setting cancel: apply it under a new name, or delete this one first",
    )


class Budget(Model):
    cost: float | None = Field(None, gt=0, description="In the currency of the Providers' prices.")
    tokens: int | None = Field(None, gt=0, description="Input and output tokens.")


class EvalRunSpec(Model):
    datasets: list[Reference] = Field(min_length=1, max_length=32, description="The cases to run.")
    evaluators: list[Reference] = Field(min_length=1, max_length=32, description="What judges each answer.")
    gates: list[Reference] = Field([], max_length=16, description="Each gives a GateResult named <run>.<gate>.")
    target: Target = Field(description="What is evaluated.")
    components: Labels = Field({}, max_length=32, description="What the candidate is made of, such as a Git commit.")
    baseline: Baseline | None = Field(None, description="The earlier run to compare with.")
    repeats: int = Field(1, ge=1, le=1000, description="Trials of each case.")
    select: Select | None = Field(None, description="Runs only some cases. Such a run passes no gate.")
    budget: Budget | None = Field(None, description="For target and judges together. A run past it stops, and fails.")
    execution: Execution = Field(default_factory=Execution, description="Shards, deadlines, retries and pods.")
    cancel: bool = Field(False, description="Set it to stop the run. What was finished is kept.")

    validations = (
        _unchanged(
            "datasets",
            "evaluators",
            "gates",
            "target",
            "components",
            "baseline",
            "repeats",
            "select",
            "budget",
            "execution",
        ),
        Validation("self.cancel || !oldSelf.cancel", "a cancelled run cannot go on: apply it under a new name"),
    )

    @field_validator("datasets", "evaluators", "gates")
    @classmethod
    def _named_once(cls, references: list[str]) -> list[str]:
        names = [name_of(reference) for reference in references]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"{', '.join(repeated)} is listed twice")
        return references

    def gate_names(self) -> list[str]:
        return [name_of(reference) for reference in self.gates]


class Progress(Model):
    done: int = Field(description="Results stored so far.")
    total: int = Field(description="Results that the run will have.")


class QueueState(Model):
    since: str = Field(description="When this wait began.")
    position: int | None = Field(None, description="Its place in the namespace's queue. Past 10 it is rounded up.")


class GateState(Model):
    name: str = Field(description="The Gate.")
    outcome: GateOutcome = Field(description="The outcome of its GateResult.")


class EvalRunStatus(Status):
    phase: Phase | None = Field(None, description="How far the run has come. Completed does not mean passed.")
    progress: Progress | None = Field(None, description="Results so far.")
    queue: QueueState | None = Field(None, description="While it is Queued.")
    held_seconds: int | None = Field(None, description="How long Kueue or a ResourceQuota held its Job before now.")
    plan_digest: Digest | None = Field(None, description="The digest of all that the run pinned at its start.")
    started_at: str | None = Field(None, description="When the run was pinned.")
    completed_at: str | None = Field(None, description="When the run ended.")
    summary: Summary | None = Field(None, description="The figures of the whole run.")
    evaluators: list[EvaluatorSummary] | None = Field(None, description="The figures of each evaluator.")
    gates: list[GateState] | None = Field(None, description="The outcome under each gate.")


class EvalRun(Resource):
    """One evaluation of a target. Its spec is immutable, apart from setting `cancel`."""

    plural = "evalruns"
    short_names = ("evrun",)
    columns = (
        Column("Phase", ".status.phase"),
        Column("Done", ".status.progress.done", "integer"),
        Column("Total", ".status.progress.total", "integer"),
        Column("Pass rate", ".status.summary.passRate.value", "number", wide=True),
        READY,
        MESSAGE,
    )

    kind: Literal["EvalRun"] = "EvalRun"
    spec: EvalRunSpec = Field(description="What to run, and how.")
    status: EvalRunStatus = Field(default_factory=EvalRunStatus, description="Progress, figures and outcomes.")
