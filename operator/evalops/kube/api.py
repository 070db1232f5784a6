"""Calls to the API server, on plain JSON. The kubernetes library supplies credentials, TLS and the connections."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlencode

import msgspec
import urllib3
import yaml
from kubernetes import client, config
from kubernetes.utils.quantity import parse_quantity

from evalops.api import API_VERSION
from evalops.api.base import Resource
from evalops.errors import InputError, UnavailableError
from evalops.text import shorten

Body = dict[str, Any]

CONNECTIONS = 32
_TIMEOUT = urllib3.Timeout(connect=10, read=60)
# Statuses are retried only for methods that are safe to repeat, and for a 429, which was not carried out.
_RETRIES = urllib3.Retry(total=3, backoff_factor=0.2, redirect=False, raise_on_status=False)


class ApiError(UnavailableError):
    def __init__(self, status: int, message: str, details: Body | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.details = details or {}


@dataclass(frozen=True)
class Collection:
    api_version: str
    plural: str

    @classmethod
    def of(cls, kind: type[Resource]) -> Self:
        return cls(API_VERSION, kind.plural)

    def path(self, namespace: str | None, *rest: str) -> str:
        root = "/api/v1" if self.api_version == "v1" else f"/apis/{self.api_version}"
        return "/".join((root, *(("namespaces", namespace) if namespace else ()), self.plural, *rest))

    def path_of(self, body: Body, *rest: str) -> str:
        return self.path(body["metadata"]["namespace"], body["metadata"]["name"], *rest)


ACCOUNTS = Collection("v1", "serviceaccounts")
CONFIG_MAPS = Collection("v1", "configmaps")
EVENTS = Collection("v1", "events")
PODS = Collection("v1", "pods")
SERVICES = Collection("v1", "services")
JOBS = Collection("batch/v1", "jobs")
ROLE_BINDINGS = Collection("rbac.authorization.k8s.io/v1", "rolebindings")


def is_observed(body: Body) -> bool:
    """Whether its status describes its present spec."""
    return bool(body["status"]["observedGeneration"] == body["metadata"]["generation"])


def quantity(amount: str | float) -> Decimal:
    """Raises ValueError unless it is an amount such as 500m or 2Gi."""
    value = Decimal(parse_quantity(str(amount)))  # type: ignore[no-untyped-call]
    if not value.is_finite():
        raise ValueError(f"{amount} is no amount")
    return value


def controller_of(body: Body, kind: str) -> Body | None:
    owners = body["metadata"].get("ownerReferences", ())
    return next((owner for owner in owners if owner.get("controller") and owner["kind"] == kind), None)


def owner_reference(owner: Resource) -> Body:
    identity = {"name": owner.name, "uid": owner.metadata.uid}
    return {"apiVersion": API_VERSION, "kind": owner.kind, **identity, "controller": True}


class Api:
    """Its methods block, and are thread-safe."""

    def __init__(self, configuration: Any, namespace: str = "default") -> None:
        configuration.connection_pool_maxsize = CONNECTIONS
        self.namespace = namespace
        self._configuration = configuration
        self._client = client.ApiClient(configuration)

    @classmethod
    def in_cluster(cls) -> Self:
        configuration = client.Configuration()
        config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
        namespace = Path(config.incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace")
        return cls(configuration, namespace.read_text().strip())

    @classmethod
    def of_user(cls) -> Self:
        """The kubeconfig's current context, or the pod's own account where there is no kubeconfig."""
        location = os.environ.get("KUBECONFIG") or "~/.kube/config"
        configuration = client.Configuration()
        try:
            config.load_kube_config(location, client_configuration=configuration, persist_config=False)  # type: ignore[no-untyped-call]
            _, current = config.list_kube_config_contexts(location)  # type: ignore[no-untyped-call]
        except (config.ConfigException, yaml.YAMLError, OSError, TypeError) as error:
            if "KUBERNETES_SERVICE_HOST" in os.environ and "KUBECONFIG" not in os.environ:
                return cls.in_cluster()
            raise InputError(
                f"there is no usable kubeconfig at {location} ({error}); set KUBECONFIG, "
                "or use `evalops run`, which needs no cluster"
            ) from None
        return cls(configuration, current["context"].get("namespace") or "default")

    def send(
        self, method: str, path: str, content: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> urllib3.BaseHTTPResponse:
        """A successful response, not yet read. Raises ApiError for any other."""
        credentials = {auth["key"]: auth["value"] for auth in self._configuration.auth_settings().values()}
        try:
            response: urllib3.BaseHTTPResponse = self._client.rest_client.pool_manager.request(
                method,
                self._configuration.host + path,
                body=content,
                headers={"User-Agent": "evalops", **credentials, **(headers or {})},
                timeout=_TIMEOUT,
                retries=_RETRIES,
                preload_content=False,
            )
            if response.status >= 300:
                raise _refusal(response.status, response.data)
        except urllib3.exceptions.HTTPError as error:
            raise self.unreachable(error) from None
        return response

    def call(self, method: str, path: str, body: Any = None, content_type: str = "application/json") -> Body:
        content = None if body is None else msgspec.json.encode(body)
        response = self.send(method, path, content, {"Content-Type": content_type})
        try:
            return msgspec.json.decode(response.data, type=dict)
        except (urllib3.exceptions.HTTPError, msgspec.DecodeError) as error:
            raise self.unreachable(error) from None

    def get(self, path: str) -> Body | None:
        try:
            return self.call("GET", path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def unreachable(self, error: Exception) -> UnavailableError:
        cause = getattr(error, "reason", None) or error
        return UnavailableError(f"the API server at {self._configuration.host} does not answer: {cause}")


def user_of(api: Api) -> Body:
    user: Body = api.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})["status"]["userInfo"]
    return user


def _refusal(status: int, content: bytes) -> ApiError:
    try:
        reply = msgspec.json.decode(content, type=dict)
        return ApiError(status, reply["message"], reply.get("details"))
    except (msgspec.DecodeError, KeyError):
        return ApiError(status, shorten(content.decode(errors="replace").strip()))


class AsyncApi:
    """For the operator's event loop. Every change names the version that it was decided on."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._connections = asyncio.Semaphore(CONNECTIONS)

    async def call(self, method: str, path: str, body: Any = None, content_type: str = "application/json") -> Body:
        async with self._connections:
            return await asyncio.to_thread(self._api.call, method, path, body, content_type)

    async def get(self, collection: Collection, namespace: str, name: str) -> Body | None:
        if not name.strip("."):  # a tenant may have written the name
            return None
        async with self._connections:
            return await asyncio.to_thread(self._api.get, collection.path(namespace, quote(name, safe="")))

    async def items(self, collection: Collection, namespace: str, **query: str) -> list[Body]:
        items: list[Body] = (await self.call("GET", f"{collection.path(namespace)}?{urlencode(query)}"))["items"]
        return items

    async def create(self, collection: Collection, body: Body) -> Body:
        return await self.call("POST", collection.path(body["metadata"]["namespace"]), body)

    async def patch(self, collection: Collection, body: Body, changes: Body) -> Body:
        metadata = changes.get("metadata", {}) | {"resourceVersion": body["metadata"]["resourceVersion"]}
        patch = changes | {"metadata": metadata}
        return await self.call("PATCH", collection.path_of(body), patch, "application/merge-patch+json")

    async def put_status(self, collection: Collection, body: Body, status: Body) -> Body:
        """Only if it differs. `body` carries its UID and resourceVersion, so it cannot land on a successor."""
        if status == body.get("status"):
            return body
        return await self.call("PUT", collection.path_of(body, "status"), body | {"status": status})

    async def delete(self, collection: Collection, body: Body) -> None:
        options = {"preconditions": {"uid": body["metadata"]["uid"]}, "propagationPolicy": "Background"}
        try:
            await self.call("DELETE", collection.path_of(body), options)
        except ApiError as error:
            if error.status != 404:
                raise
