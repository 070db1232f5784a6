"""One look-up of a host's name for all calls.

libcurl makes one for each new connection, ten at a time, so hundreds of calls at once would queue for seconds.
"""

import asyncio
import socket
from contextlib import suppress
from ipaddress import ip_address
from time import monotonic

from yarl import URL

FRESH_SECONDS = 10


class Addresses:
    def __init__(self, url: URL) -> None:
        self.entries: list[str] | None = None  # for libcurl's RESOLVE. Where it is empty, libcurl looks for itself.
        self._host, self._port = url.raw_host or "", url.port
        self._due = 0.0
        self._lookup: asyncio.Task[None] | None = None
        with suppress(ValueError):
            ip_address(self._host)
            self._port = None
        if not self._port:
            self.entries, self._due = [], float("inf")

    def refresh(self) -> None:
        """Calls go on with the last addresses meanwhile."""
        if monotonic() >= self._due:
            self._due = float("inf")
            self._lookup = asyncio.create_task(self._look_up())

    async def wait(self, seconds: float) -> None:
        if self._lookup:
            await asyncio.wait((self._lookup,), timeout=seconds)

    def close(self) -> None:
        if self._lookup:
            self._lookup.cancel()

    async def _look_up(self) -> None:
        try:
            found = await asyncio.to_thread(socket.getaddrinfo, self._host, self._port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            found = []
        # An entry cannot name the interface of a link-local address.
        hosts = [f"[{at[0]}]" if len(at) == 4 else str(at[0]) for *_, at in found if not any(at[3:])]
        self.entries = [f"{self._host}:{self._port}:{','.join(hosts)}"] if hosts else self.entries or []
        self._due = monotonic() + FRESH_SECONDS
