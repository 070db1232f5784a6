"""Reconciles EvalPolicies."""

from evalops.api.base import Status
from evalops.api.policy import EvalPolicy
from evalops.controller.context import Context
from evalops.controller.objects import status_of
from evalops.controller.queue import RESYNC_SECONDS, Key
from evalops.lifecycle.conditions import Health


class Policies:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def reconcile(self, key: Key) -> float | None:
        if (body := await self._context.fetch(EvalPolicy, key)) is None:
            return None
        health = Health("Ready", "Valid", "it applies to the namespace's runs")
        await self._context.report(
            EvalPolicy, body, Status(**health.fields(body["metadata"]["generation"], status_of(body, Status)))
        )
        return RESYNC_SECONDS
