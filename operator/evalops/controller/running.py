"""Keeps a started run's Job in being, and observes it."""

import time
from dataclasses import replace

from evalops.api.run import EvalRun
from evalops.controller.context import Context
from evalops.controller.jobs import run_job
from evalops.controller.progress import Observed, is_silent
from evalops.controller.troubles import refused, true_condition
from evalops.errors import InputError
from evalops.gateway.runs import LiveRun
from evalops.kube.api import EVENTS, JOBS, PODS, ApiError, Body
from evalops.kube.names import job_name


async def _job_of(context: Context, run: EvalRun) -> Body | None:
    return await context.api.get(JOBS, run.metadata.namespace, job_name(run.name, run.metadata.uid))


async def observe(context: Context, run: EvalRun, live: LiveRun) -> Observed:
    """Raises InputError if the API server can never accept the Job."""
    api, namespace = context.api, run.metadata.namespace
    job = await _job_of(context, run)
    seen = Observed(time.time(), live.heard, live.opened)
    if job is None and not run.spec.cancel:
        await context.accounts.ensure(namespace)
        try:
            return replace(seen, job=await api.create(JOBS, run_job(run, live.ledger.plan, context.settings)))
        except ApiError as error:
            if error.status in (400, 422):
                raise InputError(f"spec.execution gives a Job that Kubernetes refuses: {error}") from None
            if error.status != 403:
                raise
            return replace(seen, refusal=refused(str(error)))
    if job is None or "deletionTimestamp" in job["metadata"]:  # it is made anew once it has gone
        return seen
    status = job.get("status", {})
    has_failures = status.get("conditions") or status.get("failed", 0) > run.spec.execution.retries
    if not has_failures and not is_silent(seen.now, seen.heard):
        return replace(seen, job=job)
    await context.accounts.ensure(namespace, 30)
    uid = job["metadata"]["uid"]
    pods = await api.items(PODS, namespace, labelSelector=f"batch.kubernetes.io/controller-uid={uid}")
    events = await api.items(EVENTS, namespace, fieldSelector=f"involvedObject.uid={uid},reason=FailedCreate")
    return replace(seen, job=job, pods=pods, job_events=events)


async def stop_job(context: Context, run: EvalRun) -> None:
    """A deadline in the past removes the pods that are active, and keeps the Job and failed pods for their logs."""
    job = await _job_of(context, run)
    if job and not any(true_condition(job, kind) for kind in ("Complete", "Failed", "FailureTarget")):
        await context.api.patch(JOBS, job, {"spec": {"activeDeadlineSeconds": 1}})
