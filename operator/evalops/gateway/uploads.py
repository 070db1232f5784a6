"""Dataset files, which arrive in parts and reach the store only if they have the digest that they claim."""

import asyncio
import hashlib
import tempfile
import time
from collections.abc import Callable

import msgspec
from aiohttp import web

from evalops.datasets.limits import MAX_BYTES, TOO_BIG
from evalops.datasets.orders import Receipt, receipt_key
from evalops.datasets.uploads import MAX_PART_BYTES
from evalops.errors import InputError, UnavailableError
from evalops.gateway.evidence import NAMESPACE
from evalops.gateway.identity import Identities
from evalops.gateway.replies import RefusedError, json_reply, read_body
from evalops.store import Store
from evalops.store.evidence import Evidence

MAX_UNFINISHED = 8  # in a namespace; together they may take MAX_BYTES
ABANDONED_SECONDS = 300


class _Part(msgspec.Struct):
    size: int
    offset: int


class _Upload:
    def __init__(self, size: int) -> None:
        self.size, self.received = size, 0
        self.touched = time.monotonic()
        self.turn = asyncio.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it goes with this object
        self._hash = hashlib.sha256()

    def append(self, part: bytes) -> None:
        try:
            self._file.seek(self.received)
            self._file.write(part)
        except OSError as error:
            raise UnavailableError(f"the operator has no room for the upload: {error.strerror}") from None
        self._hash.update(part)
        self.received += len(part)

    def keep(self, evidence: Evidence, digest: str) -> None:
        if self.received != self.size or f"sha256:{self._hash.hexdigest()}" != digest:
            raise InputError(f"the upload does not have the digest {digest}; did the file change meanwhile?")
        self._file.truncate(self.size)
        self._file.seek(0)
        evidence.put_upload(digest, self._file)


class UploadRoutes:
    def __init__(self, identities: Identities, store: Store, arrived: Callable[[str], None]) -> None:
        self._identities, self._store, self._arrived = identities, store, arrived
        self._unfinished: dict[tuple[str, str, int], _Upload] = {}

    def routes(self) -> list[web.RouteDef]:
        upload = "/uploads/{digest:sha256:[0-9a-f]{64}}"
        return [
            web.post(NAMESPACE + upload, self._from_person, name="uploads"),
            web.post("/v1/fetch" + upload, self._from_pod, name="fetched"),
            web.post("/v1/fetch/receipts/{ticket:[0-9a-f]{64}}", self._receipt, name="receipts"),
        ]

    async def _from_person(self, request: web.Request) -> web.StreamResponse:
        namespace = request.match_info["namespace"]
        await self._identities.authorize(request, namespace, "create", "uploads")
        return await self._receive(request, namespace)

    async def _from_pod(self, request: web.Request) -> web.StreamResponse:
        return await self._receive(request, (await self._identities.runner(request, "Dataset")).namespace)

    async def _receipt(self, request: web.Request) -> web.StreamResponse:
        pod = await self._identities.runner(request, "Dataset")
        try:
            receipt = Receipt.model_validate_json(await read_body(request, 1024))
        except ValueError:
            raise InputError("a receipt is {digest}") from None
        key = receipt_key(pod.owner_uid, request.match_info["ticket"])
        await asyncio.to_thread(Evidence(self._store, pod.namespace).save, key, receipt)
        self._arrived(pod.namespace)
        return json_reply({})

    async def _receive(self, request: web.Request, namespace: str) -> web.StreamResponse:
        digest = request.match_info["digest"]
        part = msgspec.convert(dict(request.query), _Part, strict=False)
        if not 0 <= part.size <= MAX_BYTES:
            raise InputError(TOO_BIG)
        content = await read_body(request, MAX_PART_BYTES)
        evidence, key = Evidence(self._store, namespace), (namespace, digest, part.size)
        if await asyncio.to_thread(evidence.has_upload, digest):
            return json_reply({"stored": True, "received": part.size})
        upload = self._upload(key)
        async with upload.turn:
            if part.offset == upload.received:  # any other is a repeat, or follows a restart
                await asyncio.to_thread(upload.append, content)
            if stored := upload.received >= upload.size:
                try:
                    await asyncio.to_thread(upload.keep, evidence, digest)
                finally:
                    self._unfinished.pop(key, None)
                self._arrived(namespace)
        return json_reply({"stored": stored, "received": upload.received})

    def _upload(self, key: tuple[str, str, int]) -> _Upload:
        now, (namespace, _, size) = time.monotonic(), key
        self._unfinished = {k: u for k, u in self._unfinished.items() if now - u.touched < ABANDONED_SECONDS}
        if key not in self._unfinished:
            sizes = [upload.size for other, upload in self._unfinished.items() if other[0] == namespace]
            if len(sizes) >= MAX_UNFINISHED or sum(sizes) + size > MAX_BYTES:
                raise RefusedError(429, f"namespace {namespace} has too many uploads under way; try again in 5 minutes")
            self._unfinished[key] = _Upload(size)
        self._unfinished[key].touched = now
        return self._unfinished[key]
