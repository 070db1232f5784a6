"""Where a Dataset's rows are. What a source gave is noted in the store, so not even a restart reads it twice."""

import asyncio
import hashlib
from dataclasses import dataclass

from evalops.api.base import digest_of
from evalops.api.dataset import DatasetStatus
from evalops.api.dataset import Source as SourceSpec
from evalops.controller.context import Context
from evalops.controller.objects import config_map_entry, status_of, unchecked
from evalops.datasets.orders import Receipt, receipt_key
from evalops.kube.api import CONFIG_MAPS, Body
from evalops.store.evidence import Evidence, hex_of


class SourceMissingError(Exception):
    """The source may yet arrive, as objects are applied in any order."""


@dataclass(frozen=True)
class Source:
    name: str
    content: bytes | None  # of a ConfigMap
    upload: str | None  # a file's digest
    note: str  # where the store keeps what this spec and content gave


def ticket_for(body: Body) -> str:
    """A Dataset's object is fetched once for each."""
    return hex_of(digest_of([body["spec"]["source"], body["spec"].get("version")]))


async def find_source(context: Context, body: Body) -> Source:
    namespace, spec = body["metadata"]["namespace"], body["spec"]
    source, content, upload = unchecked(SourceSpec, spec["source"]), None, None
    name = source.remote_name or "the uploaded file"
    if reference := source.config_map:
        content = await _config_map_value(context, namespace, reference.name, reference.key)
        name = f"ConfigMap {reference.name}/{reference.key}"  # it ends as the key does, which gives the format
    elif source.digest or source.is_remote:
        upload = await asyncio.to_thread(_upload, context.evidence(namespace), body, source)
    fingerprint = digest_of([spec, upload or hashlib.sha256(content or b"").hexdigest()])
    return Source(name if content is not None or upload else "", content, upload, f"sources/{hex_of(fingerprint)}.json")


def _upload(evidence: Evidence, body: Body, source: SourceSpec) -> str:
    digest = source.pinned
    if digest is None and (receipt := evidence.load(receipt_key(body["metadata"]["uid"], ticket_for(body)), Receipt)):
        digest = receipt.digest
    if digest is None or not evidence.has_upload(digest):
        raise SourceMissingError(
            f"spec.source.digest: no file with the digest {digest} was uploaded to this namespace; "
            "upload it with `evalops apply` or `evalops dataset push`"
        )
    return digest


async def _config_map_value(context: Context, namespace: str, name: str, key: str) -> bytes:
    if (found := await context.api.get(CONFIG_MAPS, namespace, name)) is None:
        lack = "does not exist"
    elif (content := config_map_entry(found, key)) is None:
        lack = f"has no key {key}"
    else:
        return content
    raise SourceMissingError(f"spec.source.configMap: ConfigMap {name} {lack}; add it, or correct the reference")


async def noted_status(context: Context, namespace: str, source: Source) -> DatasetStatus | None:
    return await asyncio.to_thread(context.evidence(namespace).load, source.note, DatasetStatus)


async def is_outdated(context: Context, body: Body) -> bool:
    """Whether a Ready status describes other cases than the source holds now."""
    status = status_of(body, DatasetStatus)
    if not status.holds("Ready"):
        return False
    try:
        noted = await noted_status(context, body["metadata"]["namespace"], await find_source(context, body))
    except SourceMissingError:
        return True
    return noted is None or noted.digest != status.digest
