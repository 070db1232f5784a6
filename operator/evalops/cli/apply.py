"""`evalops apply`."""

import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer
from tenacity import (
    Retrying,
    retry_if_exception,
    retry_if_exception_type,
    stop_after_attempt,
    stop_after_delay,
    wait_fixed,
)

from evalops.api.base import Resource
from evalops.api.dataset import Dataset
from evalops.api.kinds import KINDS
from evalops.api.provenance import CREATED_BY
from evalops.api.run import EvalRun
from evalops.api.task import EvalTask
from evalops.cli.cluster import Cluster, read
from evalops.cli.options import NamespaceOption, Output, Paths, RunLabels, Settings, open_evidence
from evalops.cli.run import in_running_order
from evalops.cli.wait import POLL_SECONDS, UNANSWERED_SECONDS, Timeout, await_verdicts, limit_of, run_of_task
from evalops.datasets.holdouts import exposure
from evalops.datasets.readers import format_of, open_data
from evalops.datasets.uploads import upload_digest
from evalops.errors import InputError, UnavailableError
from evalops.kube.api import CONFIG_MAPS, ApiError, Body
from evalops.kube.gateway import PATIENCE_SECONDS, NoAccountError, upload
from evalops.kube.reviews import user_of
from evalops.manifests.documents import Document
from evalops.manifests.load import Loaded, Manifests, load_manifests
from evalops.manifests.overrides import parse_overrides
from evalops.planning.resolve import digest_of_object
from evalops.reports.terminal import object_list
from evalops.text import printable


def apply(
    paths: Paths,
    namespace: NamespaceOption = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for each run and task, and exit as `evalops run` does.")
    ] = False,
    output: Output = "text",
    settings: Settings = None,
    labels: RunLabels = None,
    timeout: Timeout = None,
) -> None:
    """Apply these files or folders to the cluster, uploading each Dataset's file."""
    manifests, limit = load_manifests(paths, parse_overrides(settings or (), labels or ())), limit_of(timeout)
    runs = in_running_order(manifests.of(EvalRun))
    if wait and not runs and not manifests.of(EvalTask):
        raise InputError(f"there is no EvalRun or EvalTask to wait for in {', '.join(map(str, paths))}")
    for loaded in manifests.of(Dataset):
        if problem := exposure(loaded.resource.spec):
            raise loaded.document.error(("spec", "source"), problem)
    files = [found for loaded in manifests.of(Dataset) if (found := _name_by_digest(loaded))]
    cluster = Cluster(_namespace(manifests, namespace))
    for run in runs:
        _refuse_if_outdated(cluster, run, manifests)
    # A namespace gets its accounts with its first object, so there the upload has to follow the Dataset.
    try:
        _upload(cluster, files)
        files = []
    except NoAccountError:
        pass
    for document in manifests.others:
        _apply_other(cluster, document)
    applied = [_apply(cluster, loaded) for loaded in manifests.objects if not isinstance(loaded.resource, EvalRun)]
    patiently = {"stop": stop_after_delay(PATIENCE_SECONDS), "wait": wait_fixed(0.1), "reraise": True}
    Retrying(retry=retry_if_exception_type(NoAccountError), **patiently)(_upload, cluster, files)  # type: ignore[arg-type]
    started = [_apply(cluster, run) for run in runs]
    if wait:
        if manifests.of(EvalTask):
            _await_config_maps(cluster, manifests)
        started += (run_of_task(cluster, task.name, limit) for task in applied if isinstance(task, EvalTask))
        await_verdicts(cluster, started, output, limit, partial(_refuse_bad_data, cluster, manifests))
    elif output == "json":
        sys.stdout.buffer.write(object_list([*applied, *started]))


def _namespace(manifests: Manifests, given: str | None) -> str | None:
    for document in (loaded.document for loaded in manifests.objects):
        named = document.body["metadata"].get("namespace")
        if named and (given := given or named) != named:
            raise document.error(("metadata", "namespace"), f"the rest goes to {given}; apply one namespace at a time")
    return given


def _name_by_digest(loaded: Loaded[Dataset]) -> tuple[Path, str] | None:
    """Puts `digest` for `file` in the document, and returns both."""
    if (name := loaded.resource.spec.source.file) is None:
        return None
    path, spec = loaded.document.beside(name), loaded.document.body["spec"]
    try:
        with open_data(path) as file:
            digest = upload_digest(file, str(path))
    except InputError as error:
        raise loaded.document.error(("spec", "source", "file"), str(error)) from None
    spec["source"] = {"digest": digest}
    if form := spec.get("format") or format_of(name):
        spec["format"] = form
    return path, digest


def _upload(cluster: Cluster, files: list[tuple[Path, str]]) -> None:
    for path, digest in files:
        with open_data(path) as file:
            upload(cluster.api, cluster.namespace, file, digest)


def _refuse_if_outdated(cluster: Cluster, run: Loaded[EvalRun], manifests: Manifests) -> None:
    """A run that exists is not run again, so its verdict must not pass for one on files that have changed since."""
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


def _await_config_maps(cluster: Cluster, manifests: Manifests) -> None:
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


def _say(document: Document, done: str) -> None:
    name = (document.body.get("metadata") or {}).get("name")
    print(printable(f"{document.kind.lower()}/{name} {done}"), file=sys.stderr)


def _refusal(document: Document, error: ApiError) -> Exception:
    refused = document.error((), f"the cluster refused it: {error}")
    return refused if error.status in (400, 404, 413, 422) else UnavailableError(str(refused))


def _apply(cluster: Cluster, loaded: Loaded[Resource]) -> Any:
    kind = KINDS[loaded.resource.kind]
    conflict = retry_if_exception(lambda error: isinstance(error, ApiError) and error.status == 409)
    try:
        done, body = Retrying(retry=conflict, stop=stop_after_attempt(10), reraise=True)(_write, cluster, loaded)
    except ApiError as error:
        raise _refusal(loaded.document, error) from None
    _say(loaded.document, done)
    return read(kind, body)


def _write(cluster: Cluster, loaded: Loaded[Resource]) -> tuple[str, Body]:
    """The spec is replaced whole: a merge would keep what the file no longer says."""
    kind, wanted = type(loaded.resource), loaded.document.body
    path = cluster.path(kind, loaded.resource.name)
    if (present := cluster.api.get(path)) is None:
        annotations = (wanted["metadata"].get("annotations") or {}) | {CREATED_BY: user_of(cluster.api)["username"]}
        wanted = wanted | {"metadata": wanted["metadata"] | {"annotations": annotations}}
        return "created", cluster.api.call("POST", f"{cluster.path(kind)}?fieldValidation=Strict", wanted)
    if "deletionTimestamp" in present["metadata"]:
        raise ApiError(503, "the one of this name is still being deleted; try again when it has gone")
    metadata = present["metadata"] | {
        field: present["metadata"].get(field, {}) | given
        for field in ("labels", "annotations")
        if (given := wanted["metadata"].get(field))
    }
    replaced = present | {"metadata": metadata, "spec": wanted["spec"]}
    with suppress(InputError):  # what is there may be invalid
        if read(kind, replaced) == read(kind, present):
            return "unchanged", present
    return "configured", cluster.api.call("PUT", f"{path}?fieldValidation=Strict", replaced)


def _apply_other(cluster: Cluster, document: Document) -> None:
    name = (document.body.get("metadata") or {}).get("name")
    if document.kind != "ConfigMap" or not isinstance(name, str):
        _say(document, "skipped: use kubectl for it")
        return
    path = f"{CONFIG_MAPS.path(cluster.namespace, quote(name, safe=''))}?fieldManager=evalops&force=true"
    try:
        cluster.api.call("PATCH", path, document.body, "application/apply-patch+yaml")
    except ApiError as error:
        raise _refusal(document, error) from None
    _say(document, "applied")


def _refuse_bad_data(cluster: Cluster, manifests: Manifests) -> None:
    """The run would wait for someone to mend it, until its start deadline."""
    for loaded in manifests.of(Dataset):
        # The status of one that reads a ConfigMap or a Provider may not have caught up with it.
        source = loaded.resource.spec.source
        found = None if source.config_map or source.object else cluster.get(Dataset, loaded.resource.name)
        stalled = found and found.status.condition("Stalled")
        if found and stalled and stalled.observed_generation == found.metadata.generation:
            raise loaded.document.error(("spec", "source"), stalled.message)
