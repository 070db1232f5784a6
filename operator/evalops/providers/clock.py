"""A case's time."""

from evalops.errors import MeasurementError


class Clock:
    """The time that one case's calls take. Waiting for a rate limit or between tries is not part of it."""

    __slots__ = ("latency", "left", "limit")

    def __init__(self, limit: float) -> None:
        self.limit = self.left = limit
        self.latency = 0.0

    def expired(self, title: str) -> MeasurementError:
        return MeasurementError(f"{title} did not answer within caseTimeout ({self.limit:g}s)")
