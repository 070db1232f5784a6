"""Keeps one process within its share of a Provider's limits, and slows it down when the Provider pushes back."""

import asyncio
import math
from collections import deque
from time import monotonic

from evalops.api.provider import Limits
from evalops.api.wire import Share


class Throttle:
    def __init__(self, limits: Limits | None) -> None:
        self._limits = limits or Limits()
        self.counts_tokens = self._limits.tokens_per_minute is not None
        self._in_flight = 0
        self._waiting: deque[tuple[asyncio.Future[None], int]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._not_before = 0.0
        self._tokens_paid_at = 0.0  # when the limit will have caught up with the tokens spent so far
        self._window = math.inf  # halved by a 429, and grown by one for each window of successes
        self._halved_at = 0.0
        self.share(Share())

    def share(self, share: Share) -> None:
        concurrency, rate = self._limits.concurrency, self._limits.requests_per_minute
        self._allowed = len(range(share.place, concurrency, share.among)) if concurrency else math.inf
        self._interval = 60 * share.among / rate if rate else 0
        tokens = self._limits.tokens_per_minute
        self._token_interval = 60 * share.among / tokens if tokens else 0
        self._admit()

    def try_enter(self, tokens: int) -> bool:
        return not self._waiting and self._take(tokens)

    async def enter(self, tokens: int) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append((turn, tokens))
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            raise

    def leave(self) -> None:
        self._in_flight -= 1
        if self._waiting:
            self._admit()

    def spend(self, tokens: int) -> None:
        """Corrects the estimate that a call entered with."""
        self._tokens_paid_at += tokens * self._token_interval
        if self._timer:
            self._timer.cancel()
            self._wake()

    def succeeded(self) -> None:
        self._window += 1 / self._window

    def rejected(self, started: float, wait: float) -> None:
        now = monotonic()
        self._not_before = max(self._not_before, now + wait)
        if started > self._halved_at:  # calls that were already under way say nothing new
            self._window = max(1, min(self._window, self._in_flight) / 2)
            self._halved_at = now

    def _has_room(self) -> bool:
        return self._in_flight < self._allowed and self._in_flight + 1 <= self._window

    def _take(self, tokens: int) -> bool:
        if not self._has_room() or (now := monotonic()) < self._not_before or now < self._tokens_paid_at:
            return False
        # Timers fire a little late; counting from when the call was due keeps the rate at the limit.
        self._not_before = max(self._not_before, now - 0.005) + self._interval
        if self.counts_tokens:
            self._tokens_paid_at = max(self._tokens_paid_at, now - 0.005) + tokens * self._token_interval
        self._in_flight += 1
        return True

    def _admit(self) -> None:
        while self._waiting and (self._waiting[0][0].done() or self._take(self._waiting[0][1])):
            if not (turn := self._waiting.popleft()[0]).done():
                turn.set_result(None)
        if self._waiting and self._has_room() and self._timer is None:
            wait = max(self._not_before, self._tokens_paid_at) - monotonic()
            self._timer = asyncio.get_running_loop().call_later(max(wait, 0.001), self._wake)

    def _wake(self) -> None:
        self._timer = None
        self._admit()
