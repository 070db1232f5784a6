"""Batches a shard's results, and holds the shard back while they are not acknowledged."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic

from evalops.api.wire import Ack
from evalops.store.lines import compress

BATCH_BYTES = 1 << 19
BATCH_SECONDS = 0.5
UNACKNOWLEDGED_SECONDS = 1.0  # the most finished work that a kill can lose
HEARTBEAT_SECONDS = 2.0


class Outbox:
    def __init__(self, post: Callable[[bytes], Awaitable[Ack]]) -> None:
        self._post = post
        self._lines: list[bytes] = []
        self._size = 0
        self._oldest_held = self._oldest_sent = math.inf
        self._closed = False
        self._hurry = asyncio.Event()
        self._acknowledged = asyncio.Event()

    def add(self, line: bytes, urgent: bool = False) -> None:
        """An urgent result counts as overdue, so no new case starts until it is acknowledged."""
        if urgent or not self._lines:
            self._oldest_held = -math.inf if urgent else monotonic()
        self._lines.append(line)
        self._size += len(line)

    def is_backed_up(self) -> bool:
        oldest = min(self._oldest_held, self._oldest_sent)
        return self._size >= BATCH_BYTES or monotonic() - oldest > UNACKNOWLEDGED_SECONDS

    async def drain(self) -> None:
        while self.is_backed_up():
            self._hurry.set()
            self._acknowledged.clear()
            await self._acknowledged.wait()

    def close(self) -> None:
        self._closed = True
        self._hurry.set()

    async def deliver(self) -> None:
        """Returns when the outbox is closed and empty, or when the run has ended."""
        posted = monotonic()
        while self._lines or not self._closed:
            if not self._closed and self._size < BATCH_BYTES:
                with suppress(TimeoutError):
                    async with asyncio.timeout(BATCH_SECONDS):
                        await self._hurry.wait()
            self._hurry.clear()
            if self._lines or monotonic() - posted >= HEARTBEAT_SECONDS:
                if (await self._post(self._take())).stop:
                    return
                posted, self._oldest_sent = monotonic(), math.inf
            self._acknowledged.set()

    def _take(self) -> bytes:
        """Large results that arrive together go in several batches, so that none is over the limit."""
        count = size = 0
        while count < len(self._lines) and size < 2 * BATCH_BYTES:
            size += len(self._lines[count])
            count += 1
        taken, self._lines = self._lines[:count], self._lines[count:]
        self._size -= size
        self._oldest_sent = self._oldest_held
        if not self._lines:
            self._oldest_held = math.inf
        return compress(b"".join(taken)) if taken else b""
