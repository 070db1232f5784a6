"""Decides what becomes of a run from what was observed. No I/O."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from evalops.api.base import moment
from evalops.api.execution import Execution
from evalops.api.fields import seconds
from evalops.api.plan import Ending
from evalops.api.run import EvalRun, EvalRunStatus
from evalops.controller.pods.troubles import (
    STARTING,
    Trouble,
    diagnose,
    is_active,
    last_failure,
    most_failures,
    refusal_in,
    shard_of,
    trouble_of,
    true_condition,
)
from evalops.controller.workers.chores import Waiting
from evalops.kube.api import Body
from evalops.lifecycle.shares import SILENT_SECONDS

POLL_SECONDS = 2.0  # pods are not watched: they are looked at only while a runner is not heard
HELD_POLL_SECONDS = 5.0
QUEUE_POLL_SECONDS = 60.0  # for a cost quota's window. All else wakes a queued run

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
    is_queue: bool = False
    position: int | None = None  # in the namespace's queue


@dataclass(frozen=True)
class Observed:
    now: float
    heard: float  # when a runner last called, or 0
    watched_since: float  # silence counts from here, so an operator that was away blames no pod for it
    admitted: float
    unfinished: dict[int, float]  # when each such shard was last heard
    job: Body | None = None
    refusal: Trouble | None = None  # why there is no Job
    pods: list[Body] = field(default_factory=list)
    job_events: list[Body] = field(default_factory=list)
    excused: dict[int, int] = field(default_factory=dict)  # by shard, the crashes that cost no retry

    def lacks_pods(self, pods: int) -> bool:
        """Whether the Job has made fewer than it should, for which its events may give the reason."""
        staying = (pod for pod in self.pods if is_active(pod) and "deletionTimestamp" not in pod["metadata"])
        return len(self.unfinished.keys() & map(shard_of, staying)) < min(pods, len(self.unfinished))

    def is_short_of(self, pods: int) -> bool:
        calling = sum(not is_silent(self.now, heard) for heard in self.unfinished.values())
        return calling < min(pods, len(self.unfinished))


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


def while_queued(
    execution: Execution, reason: str, message: str, waited: float, poll: float, position: int | None = None
) -> Ending | GoOn:
    if (left := seconds(execution.queue_deadline) - waited) <= 0:
        return Ending.failed(reason, f"{message} (past its queueDeadline of {execution.queue_deadline})")
    return GoOn(reason, f"{message} (it waits for up to {execution.queue_deadline})", min(left, poll), True, position)


def held_seconds(status: EvalRunStatus, admitted: float, now: float) -> int:
    """How long the Job has been held back. It is kept in the status, so a restart loses none of it."""
    present = now - max(moment(status.queue.since), admitted) if status.queue else 0
    return (status.held_seconds or 0) + math.floor(present)


def while_running(run: EvalRun, execution: Execution, seen: Observed) -> Ending | GoOn:
    held = held_seconds(run.status, seen.admitted, seen.now)
    left = seen.admitted + held + seconds(execution.deadline) - seen.now
    if left <= 0:
        return Ending.past_deadline(execution.deadline)
    failed = seen.job and (true_condition(seen.job, "Failed") or true_condition(seen.job, "FailureTarget"))
    if failed or most_failures(seen.pods, seen.excused) > execution.retries:
        cause = last_failure(seen.pods) or (failed or {}).get("message", "its Job failed")
        return Ending.failed("ShardFailed", f"a shard used up its retries: {cause}")
    if seen.job and true_condition(seen.job, "Complete"):
        return Ending.failed("ResultsMissing", "the shards ended before every result was stored")
    if seen.job and seen.job["spec"].get("suspend"):
        message = "its Job is suspended; it goes on when Kueue admits it, or whoever suspended it resumes it"
        return while_queued(execution, "Suspended", message, held, HELD_POLL_SECONDS)
    if is_silent(seen.now, seen.heard):
        return _while_silent(execution, seen, held, left)
    if not seen.is_short_of(execution.parallelism or 1):
        return GoOn("Running", "its cases are being run", min(left, SILENT_SECONDS))
    return _while_short(execution, seen, left)


def _stuck_pods(seen: Observed) -> Iterator[tuple[Trouble, float]]:
    """Each with the time since which it has been."""
    for pod in filter(is_active, seen.pods):
        heard = seen.unfinished.get(shard_of(pod), seen.now)
        if is_silent(seen.now, heard) and "deletionTimestamp" not in pod["metadata"]:
            placed = moment(pod["status"]["startTime"]) if "startTime" in pod["status"] else seen.now
            yield trouble_of(pod, heard, seen.now), max(placed, heard, seen.watched_since)


def _given_up(trouble: Trouble, execution: Execution) -> Ending:
    if trouble == STARTING:
        trouble = Trouble(
            "PodsSilent", "a runner did not reach the gateway; see `kubectl describe pods` and their logs"
        )
    return Ending.failed(trouble.reason, f"{trouble.message} (past its startDeadline of {execution.start_deadline})")


def _while_silent(execution: Execution, seen: Observed, held: float, left: float) -> Ending | GoOn:
    stuck = next((trouble for trouble, _ in _stuck_pods(seen) if trouble != STARTING), None)
    trouble = seen.refusal or stuck or diagnose(seen.pods, seen.job_events)
    if trouble.is_queue:
        return while_queued(execution, trouble.reason, trouble.message, held, HELD_POLL_SECONDS)
    if seen.now - max(seen.heard, seen.watched_since) < seconds(execution.start_deadline):
        return GoOn(trouble.reason, trouble.message, min(left, POLL_SECONDS))
    return _given_up(trouble, execution)


def _while_short(execution: Execution, seen: Observed, left: float) -> Ending | GoOn:
    """A shard that has no node or no pod gets one when another ends, so only a placed pod's time runs."""
    stuck = list(_stuck_pods(seen))
    for trouble, since in stuck:
        if seen.now - since >= seconds(execution.start_deadline):
            return _given_up(trouble, execution)
    shown = next((trouble for trouble, _ in stuck if trouble != STARTING), None)
    if not stuck:
        podless = seen.unfinished.keys() - {shard_of(pod) for pod in seen.pods if is_active(pod)}
        lost = [pod for pod in seen.pods if shard_of(pod) in podless]
        shown = refusal_in(seen.pods, seen.job_events) or (diagnose(lost, ()) if lost else None)
    if shown is None or shown == STARTING:
        return GoOn("Running", "its cases are being run", min(left, POLL_SECONDS))
    return GoOn(shown.reason, f"{shown.message} (the other shards go on)", min(left, POLL_SECONDS))
