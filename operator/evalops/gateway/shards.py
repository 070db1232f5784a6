"""The routes of runner pods. A pod's token decides its run and shard, so no path names either."""

import asyncio
import time
from typing import Annotated

import msgspec
from aiohttp import web

from evalops.api.plan import Ending
from evalops.api.wire import MAX_BATCH_BYTES, Ack
from evalops.gateway.identity import Identities
from evalops.gateway.images import confirm_image
from evalops.gateway.replies import RefusedError, file_reply, json_reply, read_body
from evalops.gateway.runs import LiveRun, LiveRuns
from evalops.lifecycle.conditions import MAX_MESSAGE
from evalops.metrics import RESULTS_STORED
from evalops.text import shorten

PROGRESS_SECONDS = 1.0
_BATCHES_AT_ONCE = 4  # bounds the memory that unpacked batches take


class _Fault(msgspec.Struct):
    reason: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z]{1,64}\Z")]
    message: str


class ShardRoutes:
    def __init__(self, identities: Identities, runs: LiveRuns) -> None:
        self._identities, self._runs = identities, runs
        self._unpacking = asyncio.Semaphore(_BATCHES_AT_ONCE)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/shard/plan", self._plan, name="plan"),
            web.get("/v1/shard/work", self._work, name="work"),
            web.get("/v1/shard/stored", self._stored, name="stored"),
            web.post("/v1/shard/results", self._results, name="results"),
            web.post("/v1/shard/fault", self._fault, name="fault"),
        ]

    async def _caller(self, request: web.Request) -> tuple[LiveRun, int]:
        runner = await self._identities.runner(request)
        run = await self._runs.open(runner.namespace, runner.owner_uid)
        if run is None or runner.shard >= run.ledger.plan.shards:
            raise RefusedError(404, f"the store has no plan for shard {runner.shard} of run {runner.owner}")
        run.heard = time.time()
        return run, runner.shard

    async def _plan(self, request: web.Request) -> web.StreamResponse:
        run, _ = await self._caller(request)
        self._wake(run)
        return json_reply(run.ledger.plan.dump())

    async def _work(self, request: web.Request) -> web.StreamResponse:
        run, shard = await self._caller(request)
        return await file_reply(request, await asyncio.to_thread(run.evidence.open_work, run.ledger.plan, shard))

    async def _stored(self, request: web.Request) -> web.StreamResponse:
        run, shard = await self._caller(request)
        return web.Response(body=run.ledger.stored(shard))

    async def _results(self, request: web.Request) -> web.StreamResponse:
        run, shard = await self._caller(request)
        ledger = run.ledger
        if batch := await read_body(request, MAX_BATCH_BYTES):
            await confirm_image(self._identities, await self._identities.runner(request), run)
            async with self._unpacking:
                await asyncio.to_thread(ledger.accept, shard, batch)
            RESULTS_STORED.inc(ledger.done - run.counted)
            run.counted = ledger.done
            self._wake(run)
        if shard not in ledger.unfinished_shards():
            self._runs.shares.release(ledger.plan.run.uid, shard)
            return json_reply(Ack(stop=True))
        return json_reply(Ack(shares=self._runs.shares.claim(ledger.plan, shard, time.monotonic())))

    async def _fault(self, request: web.Request) -> web.StreamResponse:
        run, _ = await self._caller(request)
        fault = msgspec.json.decode(await read_body(request, 1 << 20), type=_Fault)
        await asyncio.to_thread(run.ledger.end, Ending.failed(fault.reason, shorten(fault.message, MAX_MESSAGE)))
        self._wake(run)
        return json_reply(Ack(stop=True))

    def _wake(self, run: LiveRun) -> None:
        metadata = run.ledger.plan.run
        self._runs.wake(metadata.namespace, metadata.name, 0 if run.ledger.ending else PROGRESS_SECONDS)
