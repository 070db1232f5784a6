"""What the keeper of a run's results tells its runners."""

from evalops.api.records import Record


class Share(Record):
    """A shard's part of a Provider's limits: it is number `place` of `among` that use them now."""

    place: int = 0
    among: int = 1


class Ack(Record):
    """The batch is durably stored, unless the run had already ended."""

    stop: bool = False
    shares: dict[str, Share] = {}
