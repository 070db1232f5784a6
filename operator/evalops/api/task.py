"""The EvalTask kind."""

from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from pydantic import Field, field_validator

from evalops.api.base import MESSAGE, READY, Column, Model, Resource, Status, Validation
from evalops.api.fields import Digest, Labels, Name
from evalops.api.run import EvalRunSpec
from evalops.api.traces import MonitorStatus

TASK_LABEL = "evalops.io/task"


def next_tick(schedule: str, after: datetime) -> datetime:
    """Raises ValueError for a schedule that is malformed or never due."""
    from cronsim import CronSim, CronSimError

    try:
        return next(CronSim(schedule, after))
    except (CronSimError, StopIteration) as error:
        cause = str(error).lower() or "it is never due"
        raise ValueError(f"{cause}; write a cron schedule, such as '0 6 * * *' for 06:00 UTC each day") from None


class TemplateMetadata(Model):
    labels: Labels = Field({}, max_length=32, description="The labels of each run.")


class TemplateSpec(EvalRunSpec):
    validations: ClassVar[Any] = (
        *(validation for validation in EvalRunSpec.validations if not validation.is_transition),
        Validation("!self.cancel", "a template cannot cancel its runs: set the task's suspend"),
    )


class Template(Model):
    metadata: TemplateMetadata = Field(default_factory=TemplateMetadata, description="What each run carries.")
    spec: TemplateSpec = Field(description="An EvalRun's spec.")


class EvalTaskSpec(Model):
    template: Template = Field(description="The run to start whenever this, or anything it refers to, changes.")
    schedule: str | None = Field(None, max_length=128, description="Also run at these times: cron syntax, in UTC.")
    suspend: bool = Field(False, description="Start no run. One that is under way goes on.")
    history_limit: int = Field(10, ge=0, le=1000, description="Earlier runs to keep, beside those that are in use.")

    @field_validator("schedule")
    @classmethod
    def _is_ever_due(cls, schedule: str | None) -> str | None:
        if schedule is not None:
            next_tick(schedule, datetime.now(UTC))
        return schedule


class TaskInput(Model):
    kind: str = Field(description="Dataset, Evaluator, Gate or Provider.")
    name: Name = Field(description="The object's name.")
    digest: Digest = Field(description="The digest of its content.")
    version: str | None = Field(None, description="Its version.")
    stage: str | None = Field(None, description="Its stage, which can decide a verdict.")
    window: str | None = Field(None, description="Its window, if it is a Dataset of traces.")


class TaskRun(Model):
    name: Name = Field(description="The EvalRun.")
    uid: str = Field(description="Its UID. No other run speaks for the task, whatever its name, labels or owner.")


class EvalTaskStatus(Status):
    inputs: list[TaskInput] | None = Field(None, description="What the template refers to.")
    inputs_digest: Digest | None = Field(None, description="The digest of these and the template.")
    run: TaskRun | None = Field(None, description="The newest run of those inputs.")
    next_run_at: str | None = Field(None, description="When the schedule starts the next run.")
    monitor: MonitorStatus | None = Field(None, description="What it last saw, if it runs on a window of traces.")


class EvalTask(Resource):
    """A run template that starts a run when its inputs change, or on a schedule."""

    plural = "evaltasks"
    short_names = ("evtask",)
    columns = (Column("Run", ".status.run.name"), Column("Next", ".status.nextRunAt", wide=True), READY, MESSAGE)

    kind: Literal["EvalTask"] = "EvalTask"
    spec: EvalTaskSpec = Field(description="What to run, and when.")
    status: EvalTaskStatus = Field(default_factory=EvalTaskStatus, description="The run of its current inputs.")

    def run_labels(self) -> Labels:
        return self.spec.template.metadata.labels | {TASK_LABEL: self.name}
