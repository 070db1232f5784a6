"""The manifests as a cluster would hold them, with each dataset read and each status filled in."""

import base64
import io
import os
import tempfile
from functools import partial
from typing import IO, Any

from evalops.api.base import Resource
from evalops.api.dataset import Dataset, Source
from evalops.api.evaluator import Evaluator
from evalops.api.gate import Gate
from evalops.api.plan import Inputs
from evalops.api.provider import Provider
from evalops.api.run import EvalRun
from evalops.datasets.ingest import contents, ingest
from evalops.datasets.orders import read_secrets
from evalops.datasets.readers import open_data
from evalops.datasets.versions import check_version, lock_version
from evalops.errors import InputError
from evalops.lifecycle.conditions import Health
from evalops.lifecycle.statuses import with_status
from evalops.manifests.documents import Document
from evalops.manifests.load import Loaded, Manifests
from evalops.planning.resolve import UnresolvedError, digest_of_object, resolve, resolve_source
from evalops.store.evidence import Evidence


class Catalog:
    def __init__(self, manifests: Manifests, evidence: Evidence, uploads: Evidence | None = None) -> None:
        """With `uploads`, that store is only read, and cases go to `evidence`."""
        self._manifests = manifests
        self.objects: dict[tuple[str, str], Any] = {}
        for loaded in manifests.objects:
            found = loaded.resource
            if isinstance(found, Dataset):
                read = read_dataset(Loaded(found, loaded.document), manifests, evidence, uploads or evidence)
                guard = check_version if uploads else lock_version
                try:
                    guard(uploads or evidence, read.name, read.spec, str(read.status.digest))
                except InputError as error:
                    raise loaded.document.error(("spec", "version"), str(error)) from None
                self.objects["Dataset", found.name] = read
            elif isinstance(found, Evaluator | Gate | Provider):
                valid = Health("Ready", "Valid", "the spec is valid")
                self.objects[found.kind, found.name] = with_status(found, valid, digest=digest_of_object(found))

    def lookup(self, kind: type[Resource], name: str) -> Any:
        return self.objects.get((kind.__name__, name))

    def inputs_of(self, run: Loaded[EvalRun]) -> Inputs:
        try:
            return resolve(run.resource.spec, self.lookup, partial(_read_config_map, self._manifests))
        except UnresolvedError as error:
            raise run.document.error(error.path, str(error)) from None


def _read_config_map(manifests: Manifests, name: str, key: str) -> str | None:
    config_map = manifests.config_map(name)
    content = _entry(config_map, key) if config_map else None
    return None if content is None else content.decode(errors="replace")


def _entry(config_map: Document, key: str) -> bytes | None:
    try:
        if key in (config_map.body.get("binaryData") or {}):
            return base64.b64decode(config_map.body["binaryData"][key])
        return bytes(config_map.body["data"][key].encode())
    except (AttributeError, KeyError, TypeError, ValueError):
        return None


def read_dataset(loaded: Loaded[Dataset], manifests: Manifests, evidence: Evidence, uploads: Evidence) -> Dataset:
    dataset = loaded.resource
    try:
        if dataset.spec.source.inline or dataset.spec.source.traces:
            status = ingest(dataset.spec, evidence)
        else:
            source = dataset.spec.source
            if source.is_remote:
                file, name = _fetched(source, manifests, evidence, uploads), str(source.remote_name)
            else:
                file, name = _open_source(loaded, manifests, uploads)
            with file:
                status = ingest(dataset.spec, evidence, file, name)
    except InputError as error:
        raise loaded.document.error(("spec", "source"), str(error)) from None
    health = Health("Ready", "Read", contents(status))
    read: Dataset = with_status(dataset, health, **dict(status))
    return read


def _fetched(source: Source, manifests: Manifests, evidence: Evidence, uploads: Evidence) -> IO[bytes]:
    """A file that is pinned by its digest is fetched once, and any other each time."""
    if source.pinned and uploads.has_upload(source.pinned):
        return uploads.open_upload(source.pinned)
    import asyncio

    from evalops.datasets.fetching import fetch

    providers = {loaded.resource.name: loaded.resource for loaded in manifests.of(Provider)}
    order = resolve_source(source, lambda _, name: providers.get(name), partial(_read_config_map, manifests))
    with tempfile.TemporaryFile() as file:
        digest = asyncio.run(fetch(order, read_secrets(order.provider, os.environ, in_pod=False), file))
        evidence.put_upload(digest, file)
    return evidence.open_upload(digest)


def _open_source(loaded: Loaded[Dataset], manifests: Manifests, evidence: Evidence) -> tuple[IO[bytes], str]:
    source = loaded.resource.spec.source
    if source.config_map:
        name, key = source.config_map.name, source.config_map.key
        if (config_map := manifests.config_map(name)) is None:
            raise InputError(f"ConfigMap {name} is not among the manifests; add it")
        if (content := _entry(config_map, key)) is None:
            raise InputError(f"ConfigMap {name} has no text under the key {key}")
        return io.BytesIO(content), key
    if source.digest:
        if not evidence.has_upload(source.digest):
            raise InputError(f"the store has no file with digest {source.digest}; add it with `evalops dataset push`")
        return evidence.open_upload(source.digest), source.digest
    path = loaded.document.beside(source.file or "")
    return open_data(path), str(path)
