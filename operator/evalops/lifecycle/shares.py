"""Divides each Provider's limits among the shards that are running. No I/O."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from evalops.api.plan import Plan
from evalops.api.wire import NO_PLACE, Share

SILENT_SECONDS = 10.0  # five missed heartbeats

_Holder = tuple[str, int]  # a run's UID, and a shard


@dataclass
class _Seat:
    place: int
    heard: float
    among: int = 0  # as it was last told; 0 until it has a share


class _Table:
    """Of one Provider. A claim by a shard that has its share takes the same time however many there are."""

    def __init__(self) -> None:
        self.seats: dict[_Holder, _Seat] = {}
        self._all_heard_since = -math.inf

    def claim(self, holder: _Holder, now: float) -> Share:
        if now - self._all_heard_since > SILENT_SECONDS:
            self.keep(lambda _, seat: now - seat.heard <= SILENT_SECONDS)
            self._all_heard_since = min((seat.heard for seat in self.seats.values()), default=now)
        seat = self.seats.setdefault(holder, _Seat(len(self.seats), now))
        seat.heard = now
        # A newcomer waits until those before it have been told to make room.
        if not seat.among and any(0 < other.among <= seat.place for other in self.seats.values()):
            return Share(NO_PLACE, len(self.seats))
        seat.among = len(self.seats)
        return Share(seat.place, seat.among)

    def keep(self, stays: Callable[[_Holder, _Seat], bool]) -> None:
        self.seats = {holder: seat for holder, seat in self.seats.items() if stays(holder, seat)}
        for place, seat in enumerate(self.seats.values()):
            seat.place = place


class Shares:
    """Only a shard that keeps in touch has a seat, so a run whose pods cannot start takes nothing from the others."""

    def __init__(self) -> None:
        self._tables: defaultdict[tuple[str, str], _Table] = defaultdict(_Table)

    def claim(self, plan: Plan, shard: int, now: float) -> dict[str, Share]:
        return {
            provider.name: self._tables[plan.run.namespace, provider.name].claim((plan.run.uid, shard), now)
            for provider in plan.inputs.providers
            if provider.spec.limits
        }

    def release(self, run_uid: str, shard: int | None = None) -> None:
        for key, table in list(self._tables.items()):
            table.keep(lambda holder, _: holder[0] != run_uid or shard not in (None, holder[1]))
            if not table.seats:
                del self._tables[key]
