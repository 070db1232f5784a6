"""Reconciles Datasets."""

import asyncio
import time

from evalops.api.base import moment
from evalops.api.dataset import Dataset, DatasetStatus
from evalops.controller.context import Context
from evalops.controller.datasets.fetches import pursue
from evalops.controller.datasets.sources import Source, SourceMissingError, find_source, noted_status
from evalops.controller.objects import status_of
from evalops.controller.queue import RESYNC_SECONDS, Key
from evalops.controller.workers import chores
from evalops.datasets import holdouts
from evalops.datasets.ingest import contents
from evalops.datasets.versions import lock_version
from evalops.errors import InputError
from evalops.kube.api import Body
from evalops.lifecycle.conditions import Health

# ConfigMaps are polled, since a watch would show the operator all of a cluster's.
POLL_SECONDS = 10.0
_READING = Health("Reconciling", "Reading", "its source is being read")


class Datasets:
    def __init__(self, context: Context) -> None:
        self._context = context
        # What each Dataset's present source gave, failures included.
        self._read: dict[Key, tuple[tuple[str, str], Health, DatasetStatus]] = {}

    async def reconcile(self, key: Key) -> float | None:
        context = self._context
        if (body := await context.fetch(Dataset, key)) is None:
            self._read.pop(key, None)
            return None
        is_new = time.time() - moment(body["metadata"]["creationTimestamp"]) < POLL_SECONDS
        try:
            source = await find_source(context, body)
        except SourceMissingError as error:
            if body["spec"]["source"].keys() & {"url", "object"}:
                health = await pursue(context, body)
                await self._report(body, health, DatasetStatus())
                return 2 if health.reason == "Fetching" else POLL_SECONDS
            await self._report(body, Health("Reconciling", "SourceMissing", str(error)), DatasetStatus())
            await context.accounts.ensure(key.namespace, 2 if is_new else POLL_SECONDS)
            return 1 if is_new else POLL_SECONDS
        edition = (body["metadata"]["uid"], source.note)
        noted = await noted_status(context, key.namespace, source)
        known = self._read.get(key)
        if known is None or known[0] != edition or (noted is None and known[1].state == "Ready"):
            if noted is None:  # the old cases must not look current while the new ones are read
                body = await self._report(body, _READING, DatasetStatus())
            known = self._read[key] = (edition, *await self._examine(body, source, noted))
        await self._report(body, *known[1:])
        await context.accounts.ensure(key.namespace, 2 if is_new else RESYNC_SECONDS)
        return POLL_SECONDS if "configMap" in body["spec"]["source"] else RESYNC_SECONDS

    async def _examine(self, body: Body, source: Source, noted: DatasetStatus | None) -> tuple[Health, DatasetStatus]:
        namespace = body["metadata"]["namespace"]
        workers, evidence = self._context.workers, self._context.evidence(namespace)
        reason = "Invalid"
        try:
            dataset: Dataset = await workers.call(namespace, chores.vet, body)
            reason = "Exposed"
            if exposure := holdouts.exposure(dataset.spec):
                raise InputError(exposure)
            if source.upload:
                await asyncio.to_thread(holdouts.guard_file, evidence, dataset.spec, source.upload)
            if noted is None:
                reason = "Unreadable"
                noted = await workers.call(
                    namespace, chores.read_dataset, dataset, source.content, source.upload, source.name
                )
                await asyncio.to_thread(evidence.save, source.note, noted)
            reason = "VersionChanged"
            await asyncio.to_thread(lock_version, evidence, dataset.name, dataset.spec, str(noted.digest))
        except InputError as error:
            return Health("Stalled", reason, str(error)), DatasetStatus()
        return Health("Ready", "Read", f"it holds {contents(noted)}"), noted

    async def _report(self, body: Body, health: Health, read: DatasetStatus) -> Body:
        fields = health.fields(body["metadata"]["generation"], status_of(body, DatasetStatus))
        return await self._context.report(Dataset, body, read.model_copy(update=fields))
