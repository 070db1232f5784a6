"""Writes manifests to the cluster, and says what became of each."""

import sys
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from tenacity import (
    Retrying,
    retry_if_exception,
    stop_after_attempt,
)

from evalops.api.base import Resource
from evalops.api.kinds import KINDS
from evalops.api.provenance import CREATED_BY
from evalops.cli.cluster import Cluster, read
from evalops.errors import InputError, UnavailableError
from evalops.kube.api import CONFIG_MAPS, ApiError, Body, user_of
from evalops.manifests.documents import Document
from evalops.manifests.load import Loaded
from evalops.text import printable


def _say(document: Document, done: str) -> None:
    name = (document.body.get("metadata") or {}).get("name")
    print(printable(f"{document.kind.lower()}/{name} {done}"), file=sys.stderr)


def _refusal(document: Document, error: ApiError) -> Exception:
    refused = document.error((), f"the cluster refused it: {error}")
    return refused if error.status in (400, 404, 413, 422) else UnavailableError(str(refused))


def apply_object(cluster: Cluster, loaded: Loaded[Resource]) -> Any:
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


def apply_other(cluster: Cluster, document: Document) -> None:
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
