"""Runs a reconciler over objects: never twice at once for one object, and never waiting for another's turn."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from evalops.errors import UnavailableError
from evalops.kube.api import ApiError
from evalops.metrics import RECONCILE_SECONDS, RECONCILES

RESYNC_SECONDS = 300.0
MAX_BACKOFF_SECONDS = 60
log = logging.getLogger(__name__)


class Key(NamedTuple):
    namespace: str
    name: str


# Returns the seconds until the object needs another look, or None if it is gone.
Reconciler = Callable[[Key], Awaitable[float | None]]


@dataclass
class _Entry:
    task: asyncio.Task[None] | None = None
    timer: asyncio.TimerHandle | None = None
    again: bool = False
    failures: int = 0


class Queue:
    def __init__(self, kind: str, reconcile: Reconciler) -> None:
        self._kind, self._reconcile = kind, reconcile
        self._entries: dict[Key, _Entry] = {}

    def wake(self, key: Key, delay: float = 0) -> None:
        """The earliest request stands."""
        entry, loop = self._entries.setdefault(key, _Entry()), asyncio.get_running_loop()
        if entry.timer and entry.timer.when() <= loop.time() + delay:
            return
        if entry.timer:
            entry.timer.cancel()
        entry.timer = loop.call_later(max(delay, 0.001), self._start, key, entry)

    def interrupt(self, key: Key) -> None:
        """Abandons a pass whose work has become pointless."""
        if (entry := self._entries.get(key)) and entry.task:
            entry.task.cancel()

    def _start(self, key: Key, entry: _Entry) -> None:
        entry.timer, entry.again = None, entry.task is not None
        if entry.task is None:
            entry.task = asyncio.create_task(self._pass(key, entry))
            entry.task.add_done_callback(lambda _: self._finished(key, entry))

    def _finished(self, key: Key, entry: _Entry) -> None:
        entry.task = None
        if entry.again:
            self.wake(key)
        elif entry.timer is None:
            del self._entries[key]

    async def _pass(self, key: Key, entry: _Entry) -> None:
        try:
            with RECONCILE_SECONDS.labels(self._kind).time():
                delay = await self._reconcile(key)
            result, entry.failures = "done", 0
        except Exception as error:
            result = "conflict" if isinstance(error, ApiError) and error.status == 409 else "error"
            delay = min(0.05 * 2 ** min(entry.failures, 16), MAX_BACKOFF_SECONDS) * random.uniform(0.8, 1.2)
            entry.failures += 1
            if result == "error":
                where = {"kind": self._kind, "object": "/".join(key)}
                log.warning("will retry: %s", error, extra=where, exc_info=not isinstance(error, UnavailableError))
        RECONCILES.labels(self._kind, result).inc()
        if delay is not None:
            self.wake(key, min(delay, RESYNC_SECONDS * random.uniform(0.8, 1)))
