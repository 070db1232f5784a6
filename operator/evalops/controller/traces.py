"""Joins the trace receiver to the cluster: who may send, what each namespace keeps, and for how long."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from aiohttp import web

from evalops.api.policy import EvalPolicy
from evalops.api.traces import TracePolicy
from evalops.controller.context import Context
from evalops.gateway.identity import Identities
from evalops.gateway.receiver import Receiver
from evalops.gateway.traces import TraceRoutes
from evalops.kube.api import Collection
from evalops.store.expiry import holds
from evalops.traces.archive import HOUR, Archive
from evalops.traces.sampling import Keeping

POLICY_SECONDS = 5
SWEEP_SECONDS = 600
log = logging.getLogger(__name__)


@contextmanager
def _until_next_time() -> Iterator[None]:
    """One namespace's fault must not keep another's spans, nor end the sweeps."""
    try:
        yield
    except Exception:
        log.exception("expired spans were not deleted")


class _Traces:
    def __init__(self, context: Context) -> None:
        self._api, self._archive, self._evidence = context.api, Archive(context.store), context.evidence
        self._identities = Identities(context.api)
        self._known: dict[str, tuple[float, Keeping]] = {}
        self.receiver = Receiver(context.settings.store)

    async def admit(self, request: web.Request, namespace: str) -> Keeping:
        await self._identities.authorize(request, namespace, "create", "traces")
        return await self._keeping(namespace)

    async def _keeping(self, namespace: str) -> Keeping:
        """If the policies cannot be read, nothing is stored: they may name a field to redact."""
        now = time.monotonic()
        if namespace not in self._known or now > self._known[namespace][0]:
            bodies = await self._api.items(Collection.of(EvalPolicy), namespace)
            keeping = Keeping.of(TracePolicy.model_validate(body["spec"].get("traces", {})) for body in bodies)
            self._known = {name: known for name, known in self._known.items() if now <= known[0]}
            self._known[namespace] = (now + POLICY_SECONDS, keeping)
        return self._known[namespace][1]

    async def _expire(self, namespace: str, hour: int) -> None:
        is_due = hour + HOUR < time.time() - (await self._keeping(namespace)).retention
        if is_due and not await asyncio.to_thread(holds, self._evidence(namespace)):
            await asyncio.to_thread(self._archive.forget, namespace, hour)

    async def _sweep(self) -> None:
        while True:
            with _until_next_time():
                for namespace, hour in await asyncio.to_thread(self._archive.hours):
                    with _until_next_time():
                        await self._expire(namespace, hour)
            await asyncio.sleep(SWEEP_SECONDS)

    async def lifetime(self, _: web.Application) -> AsyncIterator[None]:
        sweeping = asyncio.create_task(self._sweep())
        yield
        sweeping.cancel()
        self.receiver.close()


def receive_traces(gateway: web.Application, context: Context) -> None:
    traces = _Traces(context)
    gateway.add_routes(TraceRoutes(traces.admit, traces.receiver).routes())
    gateway.cleanup_ctx.append(traces.lifetime)
