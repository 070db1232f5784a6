"""Reconciles Approvals: each says whether it counts. The decision itself is made as its GateResult is published."""

import time

from evalops.api.approval import Approval
from evalops.api.base import Status, moment
from evalops.api.gate_result import GateResult
from evalops.controller.context import Context
from evalops.controller.objects import parse, status_of
from evalops.controller.queue import RESYNC_SECONDS, Key
from evalops.errors import InputError
from evalops.kube.api import Collection
from evalops.kube.approvals import guarded_since
from evalops.lifecycle.approvals import Hearing
from evalops.lifecycle.conditions import Health


class Approvals:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def reconcile(self, key: Key) -> float | None:
        if (body := await self._context.fetch(Approval, key)) is None:
            return None
        try:
            health = await self._standing(parse(Approval, body))
        except InputError as error:
            health = Health("Stalled", "Invalid", str(error))
        fields = health.fields(body["metadata"]["generation"], status_of(body, Status))
        await self._context.report(Approval, body, Status(**fields))
        return moment(body["spec"]["expiresAt"]) - time.time() if health.state == "Ready" else RESYNC_SECONDS

    async def _standing(self, approval: Approval) -> Health:
        api, name = self._context.api, approval.spec.gate_result
        if (body := await api.get(Collection.of(GateResult), approval.metadata.namespace, name)) is None:
            return Health("Stalled", "NoResult", f"GateResult {name} does not exist")
        result = parse(GateResult, body)
        if (verdict := result.verdict()) is None:
            return Health("Reconciling", "Pending", f"run {result.spec.run} has not finished")
        hearing = Hearing(verdict, result.spec.approval, result.metadata.uid, await guarded_since(api), time.time())
        return hearing.standing(approval)
