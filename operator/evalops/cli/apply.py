"""`evalops apply`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from tenacity import (
    Retrying,
    retry_if_exception_type,
    stop_after_delay,
    wait_fixed,
)

from evalops.api.dataset import Dataset
from evalops.api.run import EvalRun
from evalops.api.task import EvalTask
from evalops.cli.cluster import Cluster
from evalops.cli.freshness import await_config_maps, refuse_if_outdated
from evalops.cli.options import NamespaceOption, Output, Paths, RunLabels, Settings
from evalops.cli.ordering import in_running_order
from evalops.cli.wait import Timeout, await_verdicts, limit_of, run_of_task
from evalops.cli.writing import apply_object, apply_other
from evalops.datasets.holdouts import exposure
from evalops.datasets.readers import format_of, open_data
from evalops.datasets.uploads import upload_digest
from evalops.errors import InputError
from evalops.kube.gateway import PATIENCE_SECONDS, NoAccountError, upload
from evalops.manifests.load import Loaded, Manifests, load_manifests
from evalops.manifests.overrides import parse_overrides
from evalops.reports.terminal import object_list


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
        refuse_if_outdated(cluster, run, manifests)
    # A namespace gets its accounts with its first object, so there the upload has to follow the Dataset.
    try:
        _upload(cluster, files)
        files = []
    except NoAccountError:
        pass
    for document in manifests.others:
        apply_other(cluster, document)
    applied = [
        apply_object(cluster, loaded) for loaded in manifests.objects if not isinstance(loaded.resource, EvalRun)
    ]
    Retrying(
        retry=retry_if_exception_type(NoAccountError),
        stop=stop_after_delay(PATIENCE_SECONDS),
        wait=wait_fixed(0.1),
        reraise=True,
    )(_upload, cluster, files)
    started = [apply_object(cluster, run) for run in runs]
    if wait:
        if manifests.of(EvalTask):
            await_config_maps(cluster, manifests)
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


def _refuse_bad_data(cluster: Cluster, manifests: Manifests) -> None:
    """The run would wait for someone to mend it, until its start deadline."""
    for loaded in manifests.of(Dataset):
        # The status of one that reads a ConfigMap or a Provider may not have caught up with it.
        source = loaded.resource.spec.source
        found = None if source.config_map or source.object else cluster.get(Dataset, loaded.resource.name)
        stalled = found and found.status.condition("Stalled")
        if found and stalled and stalled.observed_generation == found.metadata.generation:
            raise loaded.document.error(("spec", "source"), stalled.message)
