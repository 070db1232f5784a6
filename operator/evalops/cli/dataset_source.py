"""Finds the cases that the SOURCE of `evalops dataset` stands for."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from evalops.api.dataset import Dataset, DatasetSpec, DatasetStatus
from evalops.api.fields import NAME_PATTERN, REFERENCE_PATTERN
from evalops.api.records import Case
from evalops.cli.data_files import spec_for
from evalops.cli.options import open_evidence
from evalops.datasets.ingest import ingest
from evalops.datasets.readers import open_data
from evalops.datasets.versions import locked_digest
from evalops.errors import InputError
from evalops.store.evidence import Evidence, hex_of

_MANIFEST = re.compile(rb"""(^|[{,])[ \t]*+"?apiVersion"?: *["']?evalops\.io/""", re.MULTILINE)


@dataclass(frozen=True)
class Found:
    evidence: Evidence
    digest: str
    spec: DatasetSpec | None = None  # of a manifest
    status: DatasetStatus | None = None  # unless the cases were in the store already

    def __post_init__(self) -> None:
        if self.spec and self.spec.source.traces:
            raise InputError("a window of traces has no cases of its own; `evalops results RUN` shows those of a run")

    def cases(self) -> Iterator[Case]:
        return self.evidence.cases(self.digest)


@contextmanager
def find_cases(
    source: str, name: str | None, settings: list[str] | None, store: str, namespace: str | None
) -> Iterator[Found]:
    """Files are read into a scratch store, so that looking at a dataset leaves nothing behind."""
    path = Path(source)
    is_stored = not path.exists() and (namespace is not None or source.startswith("sha256:") or "@" in source)
    is_data = not is_stored and not _is_manifest(path)
    if settings and not is_data:
        raise InputError(f"--set is for data files, and {source} is none")
    if is_stored:
        is_name = namespace is not None and re.fullmatch(NAME_PATTERN, source)
        yield _on_cluster(source, namespace) if is_name else _stored(source, open_evidence(store, namespace))
        return
    with tempfile.TemporaryDirectory() as scratch:
        evidence = open_evidence(scratch)
        if is_data:
            with open_data(path) as file:
                status = ingest(spec_for(path, settings), evidence, file, source)
            yield Found(evidence, str(status.digest), status=status)
        else:
            read = _from_manifests(path, name, evidence, open_evidence(store))
            yield Found(evidence, str(read.status.digest), read.spec, read.status)


def _is_manifest(path: Path) -> bool:
    if not path.is_file() or path.suffix.lower() not in (".yaml", ".yml", ".json"):
        return path.is_dir()
    with open_data(path) as file:
        return bool(_MANIFEST.search(file.read(2 << 20).removeprefix(b"\xef\xbb\xbf")))


def _from_manifests(path: Path, name: str | None, evidence: Evidence, store: Evidence) -> Dataset:
    from evalops.cli.catalog import read_dataset
    from evalops.manifests.load import load_manifests

    manifests = load_manifests([path])
    datasets = manifests.of(Dataset)
    chosen = [loaded for loaded in datasets if name in (None, loaded.resource.name)]
    if len(chosen) != 1:
        names = ", ".join(loaded.resource.name for loaded in datasets)
        raise InputError(f"{path} has the Datasets {names}; choose with --name" if names else f"{path} has no Dataset")
    return read_dataset(chosen[0], manifests, evidence, store)


def _on_cluster(name: str, namespace: str | None) -> Found:
    from evalops.cli.cluster import Cluster

    cluster = Cluster(namespace)
    if (found := cluster.get(Dataset, name)) is None or found.status.digest is None:
        raise InputError(f"namespace {cluster.namespace} has no Dataset {name} that has been read")
    return Found(cluster.evidence(), found.status.digest, found.spec, found.status)


def _stored(source: str, evidence: Evidence) -> Found:
    reference = source if "@" in source else f"any@{source}"
    name, _, pin = reference.partition("@")
    if re.fullmatch(REFERENCE_PATTERN, reference):
        digest = pin if pin.startswith("sha256:") else locked_digest(evidence, name, pin)
        if digest and evidence.has(f"datasets/{hex_of(digest)}.jsonl.zst"):
            return Found(evidence, digest)
    raise InputError(
        f"{source} is no file, and the store has no such cases; it keeps those that `evalops run` has read"
    )
