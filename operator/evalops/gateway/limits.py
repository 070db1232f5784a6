"""How often each caller may ask. A runner that is refused waits and asks again, so it loses nothing."""

import asyncio
import time
from collections import Counter
from collections.abc import Hashable

from aiohttp import web
from aiohttp.typedefs import Handler

from evalops.gateway.replies import RefusedError
from evalops.kube.names import TOKEN_HEADER

WINDOW_SECONDS = 5
_BEHIND_ONE_ADDRESS = 4  # callers' worth
_REVIEWS_AT_ONCE = 8  # of the 32 connections to the API server


class _Window:
    def __init__(self) -> None:
        self._number = 0
        self._counts: Counter[Hashable] = Counter()

    def counts(self) -> Counter[Hashable]:
        if (number := int(time.monotonic() // WINDOW_SECONDS)) != self._number:
            self._number, self._counts = number, Counter()
        return self._counts


class Limits:
    """A stranger is a request with no token, or one that the API server refused. Each costs it a review."""

    def __init__(self, requests_per_second: int, strangers_per_second: int) -> None:
        self.reviewing = asyncio.Semaphore(_REVIEWS_AT_ONCE)
        self._requests, self._strangers = requests_per_second, strangers_per_second
        self._window = _Window()

    def count_request(self, caller: Hashable) -> None:
        counts = self._window.counts()
        counts["caller", caller] += 1
        if counts["caller", caller] > self._requests * WINDOW_SECONDS:
            # No RefusedError, after which a route may try another of the caller's rights.
            raise web.HTTPTooManyRequests(text=f"a caller may make {self._requests} requests a second; slow down")

    def check_strangers(self, request: web.Request) -> None:
        counts, most = self._window.counts(), self._strangers * WINDOW_SECONDS
        address, client = _places(request)
        if counts[client] >= most or counts[address] >= most * _BEHIND_ONE_ADDRESS:
            raise RefusedError(429, "too many requests from this address had no token that allows them; try again soon")

    def count_stranger(self, request: web.Request) -> None:
        self._window.counts().update(_places(request))


def _places(request: web.Request) -> tuple[Hashable, Hashable]:
    """The API server's proxy names its client last. Others can write that header, so the address is limited too."""
    client = request.headers.get("X-Forwarded-For", "").rpartition(",")[2][:64]
    return ("address", request.remote), ("client", request.remote, client)


LIMITS = web.AppKey("limits", Limits)


@web.middleware
async def limit_strangers(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Those with no token at all, whom promotion checks may admit. Identities counts the rest."""
    if TOKEN_HEADER not in request.headers and "Authorization" not in request.headers:
        request.app[LIMITS].check_strangers(request)
        request.app[LIMITS].count_stranger(request)
    return await handler(request)
