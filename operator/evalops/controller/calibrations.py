"""Has judges calibrated. The store says which run is a judge's calibration, so no run becomes one by its looks."""

import asyncio
import secrets
import time

from evalops.api.base import moment, timestamp
from evalops.api.evaluator import Evaluator
from evalops.api.fields import name_of
from evalops.api.judge import CalibrationStatus
from evalops.api.run import EvalRun
from evalops.controller.context import Context
from evalops.controller.queue import RESYNC_SECONDS, Key
from evalops.controller.workers import chores
from evalops.controller.workers.references import call_with_references
from evalops.kube.api import Body, Collection, controller_of, owner_reference
from evalops.kube.names import CALIBRATION_LABEL
from evalops.lifecycle.calibration import Attempt, Standing
from evalops.lifecycle.conditions import Health

RUNS = Collection.of(EvalRun)
POLL_SECONDS = 15.0  # for what wakes nobody: a deleted run, or a ConfigMap that arrives


async def calibrate(context: Context, judge: Evaluator) -> tuple[Health, CalibrationStatus | None, float]:
    """One step. It gives what the Evaluator's status shows, and the seconds until the next step."""
    namespace, method = judge.metadata.namespace, judge.spec.any_judge
    assert method
    assert method.calibration
    runs = await context.api.items(RUNS, namespace, labelSelector=f"{CALIBRATION_LABEL}={judge.name}")
    living = {run["metadata"]["uid"] for run in runs if "deletionTimestamp" not in run["metadata"]}
    named = [("Provider", method.provider), ("Dataset", name_of(method.calibration.dataset))]
    standing = await call_with_references(context, namespace, named, chores.calibration, judge, living)
    if isinstance(standing, chores.Waiting):
        return Health("Reconciling", standing.reason, standing.message), None, POLL_SECONDS
    await _remove_others(context, judge, runs, standing)
    latest, attempt = standing.latest, standing.attempt
    if standing.current:
        reason = "Calibrated" if standing.current.outcome == "passed" else "CalibrationFailed"
        left = moment(standing.current.expires_at) - time.time()
        return Health("Ready", reason, standing.current.message), latest, min(max(left, 0.1), RESYNC_SECONDS)
    if standing.next_run:
        attempt = await _begin(context, judge, standing, standing.next_run)
    elif standing.retry_at:
        message = f"{standing.fault}; it is tried again at {timestamp(standing.retry_at)}"
        return Health("Reconciling", "CalibrationError", message), latest, standing.retry_at.timestamp() - time.time()
    assert attempt
    return Health("Reconciling", "Calibrating", f"run {attempt.name} is calibrating it"), latest, POLL_SECONDS


async def _begin(context: Context, judge: Evaluator, standing: Standing, run: EvalRun) -> Attempt:
    namespace = judge.metadata.namespace
    name = f"{run.name}-{secrets.token_hex(2)}"  # so that nobody can take the name beforehand
    metadata = {"name": name, "namespace": namespace, "labels": {CALIBRATION_LABEL: judge.name}}
    body = {"apiVersion": run.api_version, "kind": run.kind, "spec": run.spec.dump()}
    made = await context.api.create(RUNS, body | {"metadata": metadata | {"ownerReferences": [owner_reference(judge)]}})
    attempt = Attempt(name=name, uid=made["metadata"]["uid"], at=timestamp(), failures=standing.failures)
    await asyncio.to_thread(context.evidence(namespace).save, standing.next_attempt, attempt)
    context.wake("EvalRun", Key(namespace, name))
    return attempt


async def _remove_others(context: Context, judge: Evaluator, runs: list[Body], standing: Standing) -> None:
    """Superseded runs, whose evidence stays, and any that only claim to be the judge's."""
    kept = {standing.attempt and standing.attempt.uid, standing.latest and standing.latest.run_uid}
    for run in runs:
        owner = controller_of(run, "Evaluator")
        if owner and owner["uid"] == judge.metadata.uid and run["metadata"]["uid"] not in kept:
            await context.api.delete(RUNS, run)
