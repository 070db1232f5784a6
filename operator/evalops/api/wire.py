"""What the keeper of a run's results tells its runners."""

import sys
from typing import Literal

from evalops.api.records import Record

MAX_RESULT_BYTES = 48 << 20
MAX_BATCH_BYTES = 64 << 20  # before compression
NO_PLACE = sys.maxsize  # of a shard that must wait until the others have made room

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


class Note(Record):
    """Posted as plain JSON in place of a batch: the only case that the runner is about to run."""

    alone: int


def is_note(batch: bytes) -> bool:
    return batch.startswith(b"{")
