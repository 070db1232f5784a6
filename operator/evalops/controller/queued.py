"""The status of a run that waits for its turn. No I/O."""

from evalops.api.base import timestamp
from evalops.api.run import EvalRunStatus, QueueState


def as_queued(running: EvalRunStatus, before: EvalRunStatus, position: int | None) -> EvalRunStatus:
    since = before.queue.since if before.queue else timestamp()
    queue = QueueState(since=since, position=position)
    return running.model_copy(update={"phase": "Queued", "queue": queue, "held_seconds": before.held_seconds})
