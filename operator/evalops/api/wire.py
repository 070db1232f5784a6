"""What the keeper of a run's results tells its runners."""

from evalops.api.records import Record

MAX_RESULT_BYTES = 48 << 20
MAX_BATCH_BYTES = 64 << 20  # before compression


class Share(Record):
    """A shard's part of a Provider's limits: it is number `place` of `among` that use them now."""

    place: int = 0
    among: int = 1


class Ack(Record):
    """The batch is durably stored, unless the run had already ended."""

    stop: bool = False
    shares: dict[str, Share] = {}
