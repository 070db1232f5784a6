"""Reconciles EvalPolicies."""

from evalops.api.base import Status
from evalops.api.policy import EvalPolicy
from evalops.controller.context import Context
from evalops.controller.objects import status_of
from evalops.controller.policies.enforcement import with_limit_ranges
from evalops.controller.policies.retention import Retention
from evalops.controller.policies.rules import Rules, rules_of
from evalops.controller.queue import RESYNC_SECONDS, Key
from evalops.kube.api import Collection
from evalops.lifecycle.conditions import Health

_POLICIES = Collection.of(EvalPolicy)
_LIMIT_RANGES = Collection("v1", "limitranges")


async def read_rules(context: Context, namespace: str) -> Rules:
    rules = rules_of(await context.api.items(_POLICIES, namespace))
    return with_limit_ranges(rules, await context.api.items(_LIMIT_RANGES, namespace))


class Policies:
    def __init__(self, context: Context) -> None:
        self._context, self._retention = context, Retention(context)

    async def reconcile(self, key: Key) -> float | None:
        """All of the namespace's, since one can contradict another."""
        context = self._context
        for run, sighting in context.seen["EvalRun"].items():
            if run.namespace == key.namespace and sighting.phase == "Queued":
                context.wake("EvalRun", run)
        is_there = await context.fetch(EvalPolicy, key) is not None
        bodies = await context.api.items(_POLICIES, key.namespace)
        health = Health("Ready", "Valid", "it applies to the namespace's runs")
        if holds := await self._retention.holds(key.namespace, bodies):
            message = f"no evidence is deleted until legalHold is set to false in {', '.join(holds[:10])}"
            health = Health("Ready", "LegalHold", message)
        if fault := rules_of(bodies).fault:
            health = Health("Stalled", "Invalid", f"{fault} (until then, no run starts in this namespace)")
        for body in bodies:
            status = Status(**health.fields(body["metadata"]["generation"], status_of(body, Status)))
            await context.report(EvalPolicy, body, status)
        due = await self._retention.sweep(key.namespace, [] if holds else bodies)
        return (due or RESYNC_SECONDS) if is_there else None
