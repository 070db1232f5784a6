"""Decides what becomes of a run from what was observed. No I/O."""

from dataclasses import dataclass, field

from evalops.api.fields import seconds
from evalops.api.plan import Ending, Plan
from evalops.api.run import EvalRun
from evalops.controller.tasks import Waiting
from evalops.controller.troubles import STARTING, Trouble, diagnose, last_failure, most_failures, true_condition
from evalops.kube.api import Body, moment
from evalops.lifecycle.shares import SILENT_SECONDS

POLL_SECONDS = 2.0  # pods are not watched: they are looked at only while no runner is heard

CANCELLED = Ending(phase="Cancelled", reason="Cancelled", message="the run was cancelled")
DELETED = Ending(phase="Cancelled", reason="Deleted", message="the run was deleted before it finished")
EVIDENCE_LOST = Ending.failed(
    "EvidenceLost", "the run's evidence is missing from the store; restore the store, or run it under a new name"
)


@dataclass(frozen=True)
class GoOn:
    reason: str
    message: str
    look_again: float


@dataclass(frozen=True)
class Observed:
    now: float
    heard: float  # when a runner last called, or 0
    watched_since: float  # silence counts from here, so an operator that was away blames no pod for it
    job: Body | None = None
    refusal: Trouble | None = None  # why there is no Job
    pods: list[Body] = field(default_factory=list)
    job_events: list[Body] = field(default_factory=list)


def is_silent(now: float, heard: float) -> bool:
    return now - heard > SILENT_SECONDS


def while_pending(run: EvalRun, waiting: Waiting, waited: float) -> Ending | GoOn:
    execution = run.spec.execution
    name, limit = ("startDeadline", execution.start_deadline)
    if waiting.reason == "EarlierRunUnfinished":
        name, limit = ("deadline", execution.deadline)
    if (left := seconds(limit) - waited) <= 0:
        return Ending.failed(waiting.reason, f"{waiting.message} (it did not start within its {name} of {limit})")
    return GoOn(waiting.reason, f"{waiting.message} (it waits for up to {limit})", left)


def while_running(run: EvalRun, plan: Plan, seen: Observed) -> Ending | GoOn:
    execution = plan.spec.execution
    left = moment(plan.started_at) + 1 + seconds(execution.deadline) - seen.now  # timestamps drop the fraction
    if run.spec.cancel:
        return CANCELLED
    if left <= 0:
        return Ending.past_deadline(execution.deadline)
    failed = seen.job and (true_condition(seen.job, "Failed") or true_condition(seen.job, "FailureTarget"))
    if failed or most_failures(seen.pods) > execution.retries:
        cause = last_failure(seen.pods) or (failed or {}).get("message", "its Job failed")
        return Ending.failed("ShardFailed", f"a shard used up its retries: {cause}")
    if seen.job and true_condition(seen.job, "Complete"):
        return Ending.failed("ResultsMissing", "the shards ended before every result was stored")
    if not is_silent(seen.now, seen.heard):
        return GoOn("Running", "its cases are being run", min(left, SILENT_SECONDS))
    trouble = seen.refusal or diagnose(seen.pods, seen.job_events)
    if seen.now - max(seen.heard, seen.watched_since) < seconds(execution.start_deadline):
        return GoOn(trouble.reason, trouble.message, min(left, POLL_SECONDS))
    if trouble == STARTING:
        trouble = Trouble("PodsSilent", "no runner reached the gateway; see `kubectl describe pods` and their logs")
    return Ending.failed(trouble.reason, f"{trouble.message} (past its startDeadline of {execution.start_deadline})")
