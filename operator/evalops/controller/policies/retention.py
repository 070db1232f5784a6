"""Carries out a namespace's retention and legal holds."""

import asyncio
import logging
import time
from dataclasses import dataclass

from evalops import metrics
from evalops.api.fields import seconds
from evalops.api.run import EvalRun
from evalops.api.task import EvalTask
from evalops.controller.context import Context
from evalops.controller.objects import unchecked
from evalops.kube.api import Body, Collection
from evalops.lifecycle.retention import expirable
from evalops.store import expiry
from evalops.store.evidence import Evidence

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Look:
    at: float
    policies: list[tuple[str, int]]
    expirable: set[str]


class Retention:
    """A run expires only if two looks, an interval apart, agree under the same policies.

    While a namespace is being deleted or restored, a longer policy or a run's object is missing for a moment.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._interval = seconds(context.settings.retention.interval)
        self._looks: dict[str, _Look] = {}

    async def holds(self, namespace: str, policies: list[Body]) -> list[str]:
        """Only `legalHold: false` lifts one, since a tenant may be able to delete the namespace and its policies."""
        evidence = self._context.evidence(namespace)
        for policy in policies:
            if (stands := policy["spec"].get("legalHold")) is not None:
                await asyncio.to_thread(expiry.set_hold, evidence, policy["metadata"]["name"], stands)
        return await asyncio.to_thread(expiry.holds, evidence)

    async def sweep(self, namespace: str, policies: list[Body]) -> float | None:
        """The seconds until the next look, or None if retention is off."""
        periods = [seconds(policy["spec"]["retention"]) for policy in policies if "retention" in policy["spec"]]
        if not periods:
            self._looks.pop(namespace, None)
            return None
        editions = sorted((policy["metadata"]["uid"], policy["metadata"]["generation"]) for policy in policies)
        last = self._looks.get(namespace)
        if last and last.policies != editions:
            last = None
        if last and (left := last.at + self._interval - time.time()) > 0:
            return left
        api, workers = self._context.api, self._context.workers
        objects = [await api.items(Collection.of(kind), namespace) for kind in (EvalRun, EvalTask)]
        found = await workers.call(namespace, find_expirable, time.time() - max(periods), *objects)
        self._looks[namespace] = _Look(time.time(), editions, found)
        for uid in found & last.expirable if last else ():
            evidence = self._context.evidence(namespace)
            if await asyncio.to_thread(expiry.holds, evidence):  # each time: a hold may be placed during a sweep
                break
            await asyncio.to_thread(expiry.expire, evidence.run(uid))
            metrics.RUNS_EXPIRED.inc()
            log.info("expired under retention", extra={"kind": "EvalRun", "object": f"{namespace}/{uid}"})
        return self._interval


def find_expirable(evidence: Evidence, before: float, runs: list[Body], tasks: list[Body]) -> set[str]:
    def as_run(metadata: Body, spec: Body) -> EvalRun:
        return unchecked(EvalRun, {"metadata": metadata, "spec": spec})

    templates = [as_run(task["metadata"], task["spec"]["template"]["spec"]) for task in tasks]
    return expirable(evidence, before, [as_run(run["metadata"], run["spec"]) for run in runs], templates)
