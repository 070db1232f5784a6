"""Reconciles Datasets. What a source gave is noted in the store, so nothing is read twice, even across restarts."""

import asyncio
import hashlib
import time
from dataclasses import dataclass

from evalops.api.base import digest_of
from evalops.api.dataset import Dataset, DatasetStatus
from evalops.controller import tasks
from evalops.controller.context import Context
from evalops.controller.objects import config_map_entry, status_of
from evalops.controller.queue import RESYNC_SECONDS, Key
from evalops.datasets.versions import lock_version
from evalops.errors import InputError
from evalops.kube.api import CONFIG_MAPS, Body, moment
from evalops.lifecycle.conditions import Health
from evalops.store.evidence import hex_of
from evalops.text import plural

# ConfigMaps are polled, since a watch would show the operator all of a cluster's.
POLL_SECONDS = 10.0
_READING = Health("Reconciling", "Reading", "its source is being read")


class SourceMissingError(Exception):
    """The source may yet arrive, as objects are applied in any order."""


@dataclass(frozen=True)
class Source:
    name: str
    content: bytes | None
    note: str  # where the store keeps what this spec and content gave


async def find_source(context: Context, body: Body) -> Source:
    namespace, spec = body["metadata"]["namespace"], body["spec"]
    name, content = "", None
    if reference := spec["source"].get("configMap"):
        content = await _config_map_value(context, namespace, reference["name"], reference["key"])
        name = f"ConfigMap {reference['name']}/{reference['key']}"  # it ends as the key does, which gives the format
    elif digest := spec["source"].get("digest"):
        if not await asyncio.to_thread(context.evidence(namespace).has_upload, digest):
            raise SourceMissingError(
                f"spec.source.digest: no file with the digest {digest} was uploaded to this namespace; "
                "upload it with `evalops apply` or `evalops dataset push`"
            )
        name = "the uploaded file"
    fingerprint = digest_of([spec, hashlib.sha256(content or b"").hexdigest()])
    return Source(name, content, f"sources/{hex_of(fingerprint)}.json")


async def _config_map_value(context: Context, namespace: str, name: str, key: str) -> bytes:
    if (found := await context.api.get(CONFIG_MAPS, namespace, name)) is None:
        lack = "does not exist"
    elif (content := config_map_entry(found, key)) is None:
        lack = f"has no key {key}"
    else:
        return content
    raise SourceMissingError(f"spec.source.configMap: ConfigMap {name} {lack}; add it, or correct the reference")


async def _noted(context: Context, namespace: str, source: Source) -> DatasetStatus | None:
    return await asyncio.to_thread(context.evidence(namespace).load, source.note, DatasetStatus)


async def is_outdated(context: Context, body: Body) -> bool:
    """Whether a Ready status describes other cases than the source holds now."""
    status = status_of(body, DatasetStatus)
    if not status.holds("Ready"):
        return False
    try:
        noted = await _noted(context, body["metadata"]["namespace"], await find_source(context, body))
    except SourceMissingError:
        return True
    return noted is None or noted.digest != status.digest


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
            await self._report(body, Health("Reconciling", "SourceMissing", str(error)), DatasetStatus())
            await context.accounts.ensure(key.namespace, 2 if is_new else POLL_SECONDS)
            return 1 if is_new else POLL_SECONDS
        edition = (body["metadata"]["uid"], source.note)
        noted = await _noted(context, key.namespace, source)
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
            dataset: Dataset = await workers.call(namespace, tasks.vet, body)
            if noted is None:
                reason = "Unreadable"
                noted = await workers.call(namespace, tasks.read_dataset, dataset, source.content, source.name)
                await asyncio.to_thread(evidence.save, source.note, noted)
            reason = "VersionChanged"
            await asyncio.to_thread(lock_version, evidence, dataset.name, dataset.spec, str(noted.digest))
        except InputError as error:
            return Health("Stalled", reason, str(error)), DatasetStatus()
        return Health("Ready", "Read", f"it holds {plural(noted.cases or 0, 'case')}"), noted

    async def _report(self, body: Body, health: Health, read: DatasetStatus) -> Body:
        fields = health.fields(body["metadata"]["generation"], status_of(body, DatasetStatus))
        return await self._context.report(Dataset, body, read.model_copy(update=fields))
