"""What the keeper of a run's results tells its runners."""

import sys
from typing import Literal

from msgspec import field

from evalops.api.records import Record

MAX_RESULT_BYTES = 48 << 20
MAX_BATCH_BYTES = 64 << 20  # before compression
NO_PLACE = sys.maxsize  # of a shard that must wait until the others have made room

CALLS_HEADER = "X-Evalops-Calls"  # JSON: Calls by Provider
LATENCY_BOUNDS = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0)

Measure = Literal["cost", "tokens"]


class Share(Record):
    """A shard's part of a Provider's limits: it is number `place` of `among` that use them now."""

    place: int = 0
    among: int = 1


class Ack(Record):
    """The batch is durably stored, unless the run had already ended."""

    stop: bool = False
    shares: dict[str, Share] = {}
    allowance: dict[Measure, float] = {}  # what the shard may spend before it must ask again
    careful: bool = False  # its last runner crashed, and no case is known to be the cause
    culprits: dict[int, str] = {}  # the results whose case kills a runner, and how


class Calls(Record):
    """Calls to one Provider, for the metrics. `answered` has a count for each of LATENCY_BOUNDS, and for beyond."""

    answered: list[int] = field(default_factory=lambda: [0] * (len(LATENCY_BOUNDS) + 1))
    seconds: float = 0
    throttled: int = 0
    failed: int = 0

    def add(self, more: "Calls") -> None:
        if len(more.answered) == len(self.answered):  # a runner from before an upgrade may have other bounds
            self.answered = [sum(pair) for pair in zip(self.answered, more.answered, strict=True)]
            self.seconds += more.seconds
        self.throttled += more.throttled
        self.failed += more.failed


class Note(Record):
    """Posted as plain JSON in place of a batch: the only case that the runner is about to run."""

    alone: int


def is_note(batch: bytes) -> bool:
    return batch.startswith(b"{")
