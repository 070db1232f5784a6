"""The routes by which people read a namespace's evidence. Nothing stored leaves the gateway for them by another way."""

import asyncio

from aiohttp import web

from evalops.gateway.identity import Identities
from evalops.gateway.replies import RefusedError, file_reply, json_reply
from evalops.store import Store

NAMESPACE = "/v1/namespaces/{namespace:[a-z0-9][-a-z0-9]*}"
# No part starts with a dot, so a key cannot leave its namespace.
_PART = "[A-Za-z0-9][-A-Za-z0-9._+]*"
_KEY = f"{{key:{_PART}(/{_PART})*}}"


class EvidenceRoutes:
    def __init__(self, identities: Identities, store: Store) -> None:
        self._identities, self._store = identities, store

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get(f"{NAMESPACE}/files/{_KEY}", self._file, name="files", allow_head=False),
            web.get(f"{NAMESPACE}/folders/{_KEY}", self._folder, name="folders"),
        ]

    async def _key(self, request: web.Request) -> str:
        namespace = request.match_info["namespace"]
        await self._identities.authorize(request, namespace, "get", "evidence")
        return f"{namespace}/{request.match_info['key']}"

    async def _file(self, request: web.Request) -> web.StreamResponse:
        key = await self._key(request)
        if (file := await asyncio.to_thread(self._store.open, key)) is None:
            raise RefusedError(404, f"{key} is not in the store", kind="evidence")
        return await file_reply(request, file)

    async def _folder(self, request: web.Request) -> web.StreamResponse:
        return json_reply(await asyncio.to_thread(self._store.list, await self._key(request)))
