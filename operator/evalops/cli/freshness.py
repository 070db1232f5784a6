"""Keeps a verdict on the cluster from passing for one on files that have changed since."""

import tempfile
import time
from typing import Any

from evalops.api.dataset import Dataset
from evalops.api.run import EvalRun
from evalops.cli.cluster import Cluster
from evalops.cli.options import open_evidence
from evalops.cli.wait import POLL_SECONDS, UNANSWERED_SECONDS
from evalops.errors import UnavailableError
from evalops.manifests.load import Loaded, Manifests
from evalops.planning.resolve import digest_of_object


def refuse_if_outdated(cluster: Cluster, run: Loaded[EvalRun], manifests: Manifests) -> None:
    """A run that exists is not run again."""
    if (existing := cluster.get(EvalRun, run.resource.name)) is None:
        return
    pinned: dict[tuple[str, str], str | None] = {}
    for spec in (result.spec for result in cluster.gate_results(existing.name, existing.metadata.uid)):
        groups = {"Dataset": spec.datasets, "Evaluator": spec.evaluators, "Provider": spec.providers}
        pinned |= {(kind, pin.name): pin.digest for kind, pins in groups.items() for pin in pins}
        pinned["Gate", spec.gate] = spec.gate_digest
    for loaded in manifests.objects:
        kind, name = loaded.resource.kind, loaded.resource.name
        if (digest := pinned.get((kind, name))) and _digest_here(cluster, loaded, manifests) != digest:
            advice = "apply it under a new name, or use generateName"
            raise run.document.error(
                ("metadata", "name"), f"it has already run, with an earlier {kind} {name}; {advice}"
            )


def _digest_here(cluster: Cluster, loaded: Loaded[Any], manifests: Manifests) -> str | None:
    from evalops.cli.catalog import Catalog

    found = loaded.resource
    if isinstance(found, Dataset):
        source = found.spec.source
        if (
            source.digest
            or source.is_remote
            or (source.config_map and not manifests.config_map(source.config_map.name))
        ):
            found = cluster.get(Dataset, found.name) or found  # its rows are not here
            return found.status.digest if _reading(found) == _reading(loaded.resource) else None
        with tempfile.TemporaryDirectory() as scratch:
            catalog = Catalog(Manifests([loaded], manifests.others), open_evidence(scratch))
            found = catalog.lookup(Dataset, found.name)
    return digest_of_object(found)


def await_config_maps(cluster: Cluster, manifests: Manifests) -> None:
    """Until the operator reads an edited ConfigMap, its Dataset and its task still show the earlier cases' verdict."""
    for loaded in manifests.of(Dataset):
        if (source := loaded.resource.spec.source.config_map) and manifests.config_map(source.name):
            digest, until = _digest_here(cluster, loaded, manifests), time.monotonic() + UNANSWERED_SECONDS
            while (found := cluster.get(Dataset, loaded.resource.name)) and found.status.digest not in (None, digest):
                if time.monotonic() > until:
                    raise UnavailableError(f"the operator has not read ConfigMap {source.name} again; is it running?")
                time.sleep(POLL_SECONDS)


def _reading(dataset: Dataset) -> dict[str, Any]:
    """All that could change its cases. A new version fetches an object again."""
    return dataset.spec.model_dump(
        exclude={"owner", "description", "stage", "lineage", "classification", "allowed_use"}
    )
