"""The routes by which people read a namespace's evidence. Nothing stored leaves the gateway for them by another way."""

import asyncio
from collections.abc import Iterable
from typing import IO

import msgspec
from aiohttp import web

from evalops.datasets import holdouts
from evalops.errors import UnavailableError
from evalops.gateway.identity import Identities
from evalops.gateway.replies import RefusedError, file_reply, json_reply
from evalops.kube.names import HOLDOUT_ACCOUNT, HOLDOUTS, WITHHELD_HEADER
from evalops.reviews.disclosure import shown_record
from evalops.store import Store
from evalops.store.evidence import Evidence, RunEvidence
from evalops.store.lines import Spool

NAMESPACE = "/v1/namespaces/{namespace:[a-z0-9][-a-z0-9]*}"
# No part starts with a dot, so a key cannot leave its namespace.
_PART = "[A-Za-z0-9][-A-Za-z0-9._+]*"
_KEY = f"{{key:{_PART}(/{_PART})*}}"
_QUOTES_NO_CASE = (
    "plan.json",
    "ending.json",
    "image.json",
    "admission.json",
    "creators.json",
    "expired",
    "origin",
    "decisions",
    "approvals",
)  # within a run's folder


class EvidenceRoutes:
    def __init__(self, identities: Identities, store: Store) -> None:
        self._identities, self._store = identities, store

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get(f"{NAMESPACE}/files/{_KEY}", self._file, name="files", allow_head=False),
            web.get(f"{NAMESPACE}/folders/{_KEY}", self._folder, name="folders"),
            web.get(f"{NAMESPACE}/trees/{_KEY}", self._tree, name="trees"),
        ]

    async def _key(self, request: web.Request) -> str:
        namespace = request.match_info["namespace"]
        await self._identities.authorize(request, namespace, "get", "evidence")
        return f"{namespace}/{request.match_info['key']}"

    async def _file(self, request: web.Request) -> web.StreamResponse:
        key, namespace = await self._key(request), request.match_info["namespace"]
        if (file := await asyncio.to_thread(self._store.open, key)) is None:
            raise RefusedError(404, f"{key} is not in the store", kind="evidence")
        with file:
            evidence, path = Evidence(self._store, namespace), request.match_info["key"]
            sees_holdouts = await self._identities.may(request, namespace, "get", HOLDOUTS)
            if not sees_holdouts and (shown := await asyncio.to_thread(_shown, evidence, path, file)) is not None:
                return web.Response(body=shown, headers={WITHHELD_HEADER: "true"})
            if "/reviews/" in path and (blind := await asyncio.to_thread(shown_record, evidence, path, False)):
                return web.Response(body=blind)
            return await file_reply(request, file)

    async def _folder(self, request: web.Request) -> web.StreamResponse:
        return json_reply(await asyncio.to_thread(self._store.list, await self._key(request)))

    async def _tree(self, request: web.Request) -> web.StreamResponse:
        return json_reply(await asyncio.to_thread(self._store.walk, await self._key(request)))


def _refusal(evidence: Evidence, key: str) -> RefusedError:
    advice = f"ask for the ClusterRole {HOLDOUT_ACCOUNT} in namespace {evidence.path}"
    return RefusedError(403, f"{key} is withheld, since it may hold holdout or redTeam cases; {advice}", kind=HOLDOUTS)


def _shown(evidence: Evidence, key: str, file: IO[bytes]) -> bytes | IO[bytes] | None:
    """What stands in for a file, for a reader with no right to holdouts. None if the file itself may be shown."""
    match key.split("/"):
        case ["traces", *_]:  # spans hold more than their cases do, perhaps from a candidate that was asked a holdout
            raise _refusal(evidence, key)
        case ["uploads" | "sources", *_]:  # a file may arrive long before the Dataset that says what it is
            raise _refusal(evidence, key)
        case ["datasets", name, *_] if holdouts.is_sealed(evidence, name.partition(".")[0]):
            raise _refusal(evidence, key)
        case ["runs", uid, part, *_] if part not in _QUOTES_NO_CASE:
            run = evidence.run(uid)
            if (plan := run.plan()) is None and part in ("work", "results"):
                raise _refusal(evidence, key)
            if not (withheld := plan and holdouts.withheld_datasets(evidence, plan)):
                return None
            if part == "conclusion.json" and (conclusion := run.conclusion()):
                return msgspec.json.encode(holdouts.shown_conclusion(conclusion, withheld).dump())
            if part == "reviews":
                return shown_record(evidence, key, withheld=True)
            if part == "results":
                _require_conclusion(run)
                return _packed(holdouts.shown_results(file, withheld))
            if part == "work":
                return _packed(holdouts.shown_work(file, withheld))
            raise _refusal(evidence, key)
    return None


def _require_conclusion(run: RunEvidence) -> None:
    """A reader would otherwise work out a verdict of its own, from cases that lack what a rule's `where` reads."""
    if (
        not run.has("conclusion.json")
        and (ending := run.final_ending(run.started_plan()))
        and ending.phase == "Completed"
    ):
        raise UnavailableError("the run's verdict is still being worked out")


def _packed(lines: Iterable[bytes]) -> IO[bytes]:
    spool = Spool()  # the response closes its file
    for line in lines:
        spool.write(line)
    return spool.finish()
