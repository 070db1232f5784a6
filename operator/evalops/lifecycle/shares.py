"""Divides each Provider's limits among the shards that are running. No I/O."""

from dataclasses import dataclass

from evalops.api.plan import Plan
from evalops.api.wire import NO_PLACE, Share

SILENT_SECONDS = 10.0  # five missed heartbeats


@dataclass
class _Seat:
    heard: float = 0.0
    among: int = 0  # as it was last told; 0 until it has a share


class Shares:
    """Only a shard that keeps in touch has a seat, so a run whose pods cannot start takes nothing from the others."""

    def __init__(self) -> None:
        self._tables: dict[tuple[str, str], dict[tuple[str, int], _Seat]] = {}

    def claim(self, plan: Plan, shard: int, now: float) -> dict[str, Share]:
        return {
            provider.name: self._claim((plan.run.namespace, provider.name), (plan.run.uid, shard), now)
            for provider in plan.inputs.providers
            if provider.spec.limits
        }

    def release(self, run_uid: str, shard: int | None = None) -> None:
        for key, table in list(self._tables.items()):
            for holder in [holder for holder in table if holder[0] == run_uid and shard in (None, holder[1])]:
                del table[holder]
            if not table:
                del self._tables[key]

    def _claim(self, key: tuple[str, str], holder: tuple[str, int], now: float) -> Share:
        table = {name: seat for name, seat in self._tables.get(key, {}).items() if now - seat.heard <= SILENT_SECONDS}
        self._tables[key] = table
        seat = table.setdefault(holder, _Seat())
        seat.heard = now
        place = list(table).index(holder)
        # A newcomer waits until those before it have been told to make room.
        if not seat.among and any(0 < other.among <= place for other in table.values()):
            return Share(NO_PLACE, len(table))
        seat.among = len(table)
        return Share(place, len(table))
