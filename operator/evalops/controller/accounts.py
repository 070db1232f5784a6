"""The ServiceAccounts that runners and the CLI need, in each namespace that has one of our objects."""

import asyncio
import time
from weakref import WeakValueDictionary

from evalops.kube.api import ACCOUNTS, ROLE_BINDINGS, AsyncApi, Body
from evalops.kube.names import (
    GATEWAY_ANNOTATION,
    HOLDOUT_ACCOUNT,
    MANAGED,
    READER_ACCOUNT,
    RUNNER_ACCOUNT,
    WRITER_ACCOUNT,
)

_ROLES = {
    READER_ACCOUNT: "evalops-evidence-reader",
    WRITER_ACCOUNT: "evalops-evidence-writer",
    HOLDOUT_ACCOUNT: "evalops-evidence-holdout-reader",
}
_RBAC = "rbac.authorization.k8s.io"


class Accounts:
    def __init__(self, api: AsyncApi, gateway_service: str) -> None:
        self._api = api
        self._annotations = {GATEWAY_ANNOTATION: gateway_service}
        self._checked: dict[str, float] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def ensure(self, namespace: str, max_age: float = 2) -> None:
        async with self._turns.setdefault(namespace, asyncio.Lock()):
            if time.time() - self._checked.get(namespace, 0) > max_age:
                await asyncio.gather(*(self._account(namespace, name) for name in (RUNNER_ACCOUNT, *_ROLES)))
                now = time.time()
                self._checked = {name: at for name, at in self._checked.items() if now - at < 600} | {namespace: now}

    async def _account(self, namespace: str, name: str) -> None:
        metadata: Body = {"name": name, "namespace": namespace, "labels": MANAGED}
        # The binding comes first, since the CLI goes ahead as soon as it sees the account.
        if name in _ROLES and not await self._api.get(ROLE_BINDINGS, namespace, _ROLES[name]):
            binding = {
                "metadata": metadata | {"name": _ROLES[name]},
                "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": _ROLES[name]},
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
            }
            await self._api.create(ROLE_BINDINGS, binding)
        if (account := await self._api.get(ACCOUNTS, namespace, name)) is None:
            metadata["annotations"] = self._annotations
            await self._api.create(ACCOUNTS, {"metadata": metadata, "automountServiceAccountToken": False})
        elif not self._annotations.items() <= account["metadata"].get("annotations", {}).items():
            await self._api.patch(ACCOUNTS, account, {"metadata": {"annotations": self._annotations}})
