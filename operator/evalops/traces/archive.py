"""Spans in the store: a folder for each hour, and in it a file for each commit, named by its time."""

import secrets
import time
from collections.abc import Iterator

from evalops.store import Store
from evalops.store.lines import read_lines
from evalops.traces.grouping import decode_span
from evalops.traces.spans import Span

HOUR = 3600
# Outside the namespaces' folders, since a store cannot list those, and spans must expire after a namespace has gone.
_INDEX = "_traces"


class Archive:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._indexed: dict[str, int] = {}

    def put(self, namespace: str, packed: bytes, now: float | None = None) -> None:
        now = time.time() if now is None else now
        hour = int(now // HOUR) * HOUR
        if self._indexed.get(namespace) != hour:
            self._store.put(f"{_INDEX}/{hour}_{namespace}", b"")
            self._indexed[namespace] = hour
        self._store.put(f"{namespace}/traces/{hour}/{int(now * 1000)}-{secrets.token_hex(6)}.jsonl.zst", packed)

    def hours(self) -> list[tuple[str, int]]:
        """Each namespace and hour that has spans, oldest first."""
        return [(entry.partition("_")[2], int(entry.partition("_")[0])) for entry in self._store.list(_INDEX)]

    def commits(self, namespace: str, start: float, end: float) -> Iterator[tuple[float, Iterator[Span]]]:
        """What arrived from `start` and before `end`."""
        for owner, hour in self.hours():
            if owner != namespace or not start - HOUR < hour < end:
                continue
            for name in self._store.list(folder := f"{namespace}/traces/{hour}"):
                arrived = int(name.partition("-")[0]) / 1000
                if start <= arrived < end and (file := self._store.open(f"{folder}/{name}")):
                    yield arrived, map(decode_span, read_lines(file))

    def forget(self, namespace: str, hour: int) -> None:
        """The index entry goes last, so that a deletion which is cut short is taken up again."""
        for name in self._store.list(folder := f"{namespace}/traces/{hour}"):
            self._store.delete(f"{folder}/{name}")
        self._store.delete(f"{_INDEX}/{hour}_{namespace}")
