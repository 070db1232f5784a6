"""A person's way to the gateway: through the API server's service proxy, as the namespace's reader or writer."""

import re
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import IO
from urllib.parse import quote

import msgspec
import urllib3
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from evalops.api import GROUP
from evalops.errors import InputError, UnavailableError
from evalops.kube.api import ACCOUNTS, SERVICES, Api, ApiError
from evalops.kube.names import (
    GATEWAY_ANNOTATION,
    GATEWAY_AUDIENCE,
    HOLDOUT_ACCOUNT,
    HOLDOUTS,
    READER_ACCOUNT,
    TOKEN_HEADER,
    WITHHELD_HEADER,
    WRITER_ACCOUNT,
)

PART_BYTES = 2 << 20  # under the 3 MiB that API servers, and what stands before them, take in one request
PATIENCE_SECONDS = 20  # enough for the operator to restart
NO_OPERATOR = "check that it is installed and running: kubectl get pods -A -l app.kubernetes.io/name=evalops"
_TOKEN_SECONDS = 600
_SERVICE = re.compile(r"([-a-z0-9]+)/((?:https:)?[-a-z0-9]+:[-a-z0-9]+)")


class NoAccountError(UnavailableError):
    """The operator has not made the namespace's ServiceAccounts."""


def _is_away(error: BaseException) -> bool:
    return isinstance(error, ApiError) and error.status in (502, 503, 504)


class Gateway:
    def __init__(self, api: Api, namespace: str, account: str) -> None:
        self._api, self._namespace, self._account = api, namespace, account
        self._token, self._renew_at = "", 0.0
        found = api.get(ACCOUNTS.path(namespace, account)) or {}
        service = _SERVICE.fullmatch(found.get("metadata", {}).get("annotations", {}).get(GATEWAY_ANNOTATION, ""))
        if service is None:
            raise NoAccountError(
                f"namespace {namespace} has no ServiceAccount {account}, which the operator makes wherever there is "
                f"an evalops object. Correct the namespace, or {NO_OPERATOR}"
            )
        self._root = SERVICES.path(service[1], service[2], "proxy/v1/namespaces", namespace)

    def send(self, method: str, path: str, content: bytes | None = None) -> urllib3.BaseHTTPResponse:
        retrying = Retrying(
            retry=retry_if_exception(_is_away),
            stop=stop_after_delay(PATIENCE_SECONDS),
            wait=wait_fixed(1),
            reraise=True,
        )
        headers = {TOKEN_HEADER: self._current_token()}
        try:
            return retrying(self._api.send, method, f"{self._root}/{path}", content, headers)
        except ApiError as error:
            if _is_away(error):
                raise UnavailableError(f"the operator cannot serve this ({error}); {NO_OPERATOR}") from None
            raise

    def _current_token(self) -> str:
        if time.monotonic() > self._renew_at:
            request = {"spec": {"audiences": [GATEWAY_AUDIENCE], "expirationSeconds": _TOKEN_SECONDS}}
            path = ACCOUNTS.path(self._namespace, self._account, "token")
            try:
                self._token = self._api.call("POST", path, request)["status"]["token"]
            except ApiError as error:
                if error.status == 403:
                    advice = f"ask for the ClusterRole {self._account} in namespace {self._namespace}"
                    raise ApiError(403, f"{error}; {advice}") from None
                raise
            self._renew_at = time.monotonic() + _TOKEN_SECONDS / 2
        return self._token


def upload(api: Api, namespace: str, file: IO[bytes], digest: str) -> None:
    """Each reply says where to go on, so a file that is there already is not sent, and a broken upload resumes."""
    gateway, size = Gateway(api, namespace, WRITER_ACCOUNT), file.seek(0, 2)
    offset, part = 0, b""
    while True:
        reply = gateway.send("POST", f"uploads/{digest}?size={size}&offset={offset}", part).json()
        if reply["stored"]:
            return
        offset = file.seek(reply["received"])
        if not (part := file.read(min(PART_BYTES, size - offset))):
            raise InputError("the file changed while it was being uploaded; try again")


def _may_read_holdouts(api: Api, namespace: str) -> bool:
    """Being able to get the account's token says nothing: `edit` can, where the admission policies are off."""
    action = {"group": GROUP, "namespace": namespace, "verb": "get", "resource": HOLDOUTS}
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    return bool(api.call("POST", path, {"spec": {"resourceAttributes": action}})["status"]["allowed"])


class GatewayStore:
    """One namespace of a cluster's store, read-only."""

    def __init__(self, api: Api, namespace: str) -> None:
        self._api, self._namespace = api, namespace
        self.withheld = False  # whether a file has come without the contents of some cases
        try:
            self._gateway = Gateway(
                api, namespace, HOLDOUT_ACCOUNT if _may_read_holdouts(api, namespace) else READER_ACCOUNT
            )
        except NoAccountError:  # its other accounts come from an older operator, or it has none
            self._gateway = Gateway(api, namespace, READER_ACCOUNT)

    def put(self, key: str, content: bytes | IO[bytes]) -> bool:
        raise UnavailableError(f"{key} is not in the cluster's store yet, and only the operator writes there")

    def delete(self, key: str) -> None:
        raise UnavailableError(f"{key} is in the cluster's store, and only the operator deletes there")

    def open(self, key: str) -> IO[bytes] | None:
        try:
            response = self._gateway.send("GET", self._path("files", key))
        except ApiError as error:
            if error.details.get("kind") == "evidence":  # not a 404 of the API server's own
                return None
            raise
        if WITHHELD_HEADER in response.headers and not self.withheld:
            self.withheld = True
            advice = f"the ClusterRole {HOLDOUT_ACCOUNT} in namespace {self._namespace} shows them"
            print(f"The contents of holdout and redTeam cases were withheld; {advice}", file=sys.stderr)
        file = tempfile.SpooledTemporaryFile(max_size=1 << 20)  # noqa: SIM115 - the caller closes it
        try:
            shutil.copyfileobj(response, file)
        except urllib3.exceptions.HTTPError as error:
            raise self._api.unreachable(error) from None
        file.seek(0)
        return file

    def exists(self, key: str) -> bool:
        folder, _, name = key.rpartition("/")
        return name in self.list(folder)

    def list(self, folder: str) -> list[str]:
        return msgspec.json.decode(self._gateway.send("GET", self._path("folders", folder)).data, type=list[str])

    def walk(self, folder: str) -> Sequence[str]:
        return msgspec.json.decode(self._gateway.send("GET", self._path("trees", folder)).data, type=list[str])

    def _path(self, route: str, key: str) -> str:
        return f"{route}/{quote(key.removeprefix(f'{self._namespace}/'))}"
