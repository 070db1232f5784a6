"""What the commands that work on a cluster share."""

import re
from typing import TypeVar

from pydantic import ValidationError

from evalops.api import API_VERSION
from evalops.api.base import Resource
from evalops.api.fields import NAME_PATTERN, PATTERN_ADVICE
from evalops.api.gate_result import GateResult
from evalops.api.problems import problems_in
from evalops.errors import InputError, UnavailableError
from evalops.kube.api import Api, ApiError, Body, Collection
from evalops.kube.gateway import GatewayStore
from evalops.kube.names import RUN_LABEL
from evalops.store.evidence import Evidence
from evalops.text import quote

R = TypeVar("R", bound=Resource)


def checked_name(name: str, what: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(f"{what} {quote(name)} is not {PATTERN_ADVICE[NAME_PATTERN]}")
    return name


class Cluster:
    """One namespace of the kubeconfig's cluster."""

    def __init__(self, namespace: str | None) -> None:
        self.api = Api.of_user()
        self.namespace = checked_name(namespace or self.api.namespace, "the namespace")
        try:
            served = self.api.get(f"/apis/{API_VERSION}")
        except ApiError as error:
            advice = "; log in to the cluster again" if error.status in (401, 403) else ""
            raise UnavailableError(f"the API server answered {error.status}: {error}{advice}") from None
        if served is None:
            raise UnavailableError("this cluster has no evalops CRDs; install the chart, as docs/cluster.md shows")

    def path(self, kind: type[Resource], *rest: str) -> str:
        return Collection.of(kind).path(self.namespace, *rest)

    def get(self, kind: type[R], name: str) -> R | None:
        body = self.api.get(self.path(kind, name))
        return None if body is None else read(kind, body)

    def gate_results(self, run: str, uid: str) -> list[GateResult]:
        items = self.api.call("GET", f"{self.path(GateResult)}?labelSelector={RUN_LABEL}%3D{run}")["items"]
        return [result for body in items if (result := read(GateResult, body)).spec.run_uid == uid]

    def evidence(self) -> Evidence:
        return Evidence(GatewayStore(self.api, self.namespace), self.namespace)


def read(kind: type[R], body: Body) -> R:
    try:
        return kind.model_validate(body)
    except ValidationError as error:
        problems = "; ".join(map(str, problems_in(error, kind)))
        raise InputError(f"{kind.__name__} {body['metadata']['name']}: {problems}") from None
