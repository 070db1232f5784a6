"""Replies kept for the edit loop on a laptop."""

import asyncio
from contextvars import ContextVar

import msgspec

from evalops.api.base import digest_of
from evalops.store import Store

# The trial that this task is examining. Repeats, and the judging of each, must not collapse into one reply.
TRIAL: ContextVar[int] = ContextVar("trial", default=0)


class Kept(msgspec.Struct, gc=False):
    reply: bytes
    latency: float


class ReplyCache:
    def __init__(self, store: Store, provider: str, headers: dict[str, str]) -> None:
        self._store = store
        self._provider = [provider, headers]

    def key(self, url: str, body: bytes) -> str:
        digest = digest_of([self._provider, url, body, TRIAL.get()]).removeprefix("sha256:")
        return f"cache/{digest[:2]}/{digest}"

    async def get(self, key: str) -> Kept | None:
        return await asyncio.to_thread(self._read, key)

    async def put(self, key: str, kept: Kept) -> None:
        await asyncio.to_thread(self._store.put, key, msgspec.msgpack.encode(kept))

    def _read(self, key: str) -> Kept | None:
        if (file := self._store.open(key)) is None:
            return None
        with file:
            return msgspec.msgpack.decode(file.read(), type=Kept)
