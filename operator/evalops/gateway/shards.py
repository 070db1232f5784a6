"""The routes of runner pods. A pod's token decides its run and shard, so no path names either."""

import asyncio
import time
from typing import Annotated

import msgspec
from aiohttp import web

from evalops.api.plan import Ending
from evalops.api.wire import CALLS_HEADER, MAX_BATCH_BYTES, Ack, Calls, Note, is_note
from evalops.errors import UnavailableError
from evalops.gateway.identity import Identities
from evalops.gateway.images import confirm_image
from evalops.gateway.replies import RefusedError, file_reply, json_reply, read_body
from evalops.gateway.runs import LiveRun, LiveRuns
from evalops.lifecycle.conditions import MAX_MESSAGE
from evalops.metrics import PROVIDER_CALLS, RESULTS_STORED
from evalops.text import shorten

PROGRESS_SECONDS = 1.0
_EGRESS_ADVICE = (
    "Runner pods reach only public addresses and the pods of a *.svc URL: for a private address, a node or a Service "
    "with no selector, set the Provider's egress to its ipBlock and port"
)


class _Fault(msgspec.Struct):
    reason: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z]{1,64}\Z")]
    message: str


def _count_calls(request: web.Request, run: LiveRun) -> None:
    """Once the request has succeeded, since one that failed is sent again."""
    if told := request.headers.get(CALLS_HEADER):
        plan, calls = run.ledger.plan, msgspec.json.decode(told, type=dict[str, Calls])
        for name in calls.keys() & {provider.name for provider in plan.inputs.providers}:
            PROVIDER_CALLS.setdefault((plan.run.namespace, name), Calls()).add(calls[name])


class ShardRoutes:
    def __init__(self, identities: Identities, runs: LiveRuns) -> None:
        self._identities, self._runs = identities, runs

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
        run.heard = run.heard_from[runner.shard] = time.time()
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
        ledger, batch = run.ledger, await read_body(request, MAX_BATCH_BYTES)
        if is_note(batch):
            if (seq := msgspec.json.decode(batch, type=Note).alone) not in ledger.plan.seqs(shard):
                raise RefusedError(400, f"result {seq} is not one of shard {shard}")
            run.crashes.announce((await self._identities.runner(request)).pod, seq)
        elif batch:
            await confirm_image(self._identities, await self._identities.runner(request), run)
            await self._store(run, shard, batch)
            if run.look:
                await run.look()
        _count_calls(request, run)
        allowance = ledger.allowance(shard)
        if not ledger.awaits(shard):
            self._runs.shares.release(ledger.plan.run.uid, shard)
            return json_reply(Ack(stop=True))
        shares = self._runs.shares.claim(ledger.plan, shard, time.monotonic())
        return json_reply(Ack(False, shares, allowance, run.crashes.is_unexplained(shard), run.crashes.culprits(shard)))

    async def _store(self, run: LiveRun, shard: int, batch: bytes) -> None:
        try:
            await run.intake.accept(shard, batch)
            run.store_fault = None
        except UnavailableError as error:
            run.store_fault = (time.time(), str(error))
            raise
        finally:
            RESULTS_STORED.inc(run.ledger.done - run.counted)
            run.counted = run.ledger.done
            self._wake(run)

    async def _fault(self, request: web.Request) -> web.StreamResponse:
        run, _ = await self._caller(request)
        fault = msgspec.json.decode(await read_body(request, 1 << 20), type=_Fault)
        _count_calls(request, run)
        advice = f". {_EGRESS_ADVICE}" if fault.reason == "ProviderUnreachable" else ""
        message = shorten(fault.message, MAX_MESSAGE - len(advice)) + advice
        await asyncio.to_thread(run.ledger.end, Ending.failed(fault.reason, message))
        self._wake(run)
        return json_reply(Ack(stop=True))

    def _wake(self, run: LiveRun) -> None:
        metadata = run.ledger.plan.run
        self._runs.wake(metadata.namespace, metadata.name, 0 if run.ledger.ending else PROGRESS_SECONDS)
