"""Keeps an admitted run's Job in being, and observes it."""

import asyncio
import math
import time
from dataclasses import replace

from evalops.api.execution import Execution
from evalops.api.fields import seconds
from evalops.api.plan import Plan
from evalops.api.run import EvalRun
from evalops.controller.context import Context
from evalops.controller.pods.isolation import POLICIES, isolate
from evalops.controller.pods.jobs import run_job
from evalops.controller.pods.troubles import Trouble, crashes, is_active, refused, true_condition
from evalops.controller.policies.enforcement import Claims, constrained
from evalops.controller.policies.reconciler import read_rules
from evalops.controller.policies.rules import Rules
from evalops.controller.queue import Key
from evalops.controller.runs.progress import Observed
from evalops.controller.settings import Settings
from evalops.errors import InputError
from evalops.gateway.crashes import CRASHES_PER_CULPRIT, MAX_CULPRITS
from evalops.gateway.runs import LiveRun
from evalops.kube.api import EVENTS, JOBS, PODS, ApiError, Body
from evalops.kube.names import job_name

STOPPING_SECONDS = 45  # a pod's grace period, and some
_ISOLATION_CHECK_SECONDS = 10
_MAKING_PODS_SECONDS = 1


def granted_execution(live: LiveRun) -> Execution:
    admission = live.admission
    assert admission
    terms = {"parallelism": admission.pods, "deadline": admission.deadline, "start_deadline": admission.start_deadline}
    return live.ledger.plan.spec.execution.model_copy(update=terms)


def allowed_job(run: EvalRun, plan: Plan, execution: Execution, rules: Rules, settings: Settings) -> Body:
    """Raises InputError if the plan gives no pod, and PolicyError if the rules forbid it."""
    job = run_job(
        run, plan.model_copy(update={"spec": plan.spec.model_copy(update={"execution": execution})}), settings
    )
    # The operator counts each shard's retries, and excuses the crashes that it traces to a case.
    if execution.retries:
        job["spec"]["backoffLimit"] += CRASHES_PER_CULPRIT * MAX_CULPRITS * plan.shards
    sidecar = plan.spec.target.sidecar
    asked = [execution.resources, *([sidecar.resources] if sidecar else [])]
    claims = Claims(settings.runner.image, plan.inputs.providers, asked, settings.runner.image_pull_secrets)
    return constrained(job, rules, claims)


async def _job_of(context: Context, run: EvalRun) -> Body | None:
    return await context.api.get(JOBS, run.metadata.namespace, job_name(run.name, run.metadata.uid))


async def has_live_pods(context: Context, run: Key, uid: str) -> bool:
    selector = f"batch.kubernetes.io/job-name={job_name(run.name, uid)}"
    return any(map(is_active, await context.api.items(PODS, run.namespace, labelSelector=selector)))


async def observe(context: Context, run: EvalRun, live: LiveRun) -> Observed:
    """Raises InputError if the Job can never be made."""
    api, namespace, execution = context.api, run.metadata.namespace, granted_execution(live)
    assert live.admission
    job = await _job_of(context, run)
    heard = {shard: live.heard_from.get(shard, 0.0) for shard in live.ledger.unfinished_shards()}
    since = max(live.opened, live.admission.at, live.held)
    seen = Observed(time.time(), live.heard, since, live.admission.at, heard)
    if job is None:
        made = await _create(context, run, live, execution)
        return replace(seen, refusal=made) if isinstance(made, Trouble) else replace(seen, job=made)
    if "deletionTimestamp" in job["metadata"]:  # it is made anew once it has gone
        return seen
    job = await _restore(context, job, live, execution)
    status = job.get("status", {})
    if not (status.get("conditions") or status.get("failed") or seen.is_short_of(live.admission.pods)):
        return replace(seen, job=job)
    await context.accounts.ensure(namespace, 30)
    uid = job["metadata"]["uid"]
    pods = await api.items(PODS, namespace, labelSelector=f"batch.kubernetes.io/controller-uid={uid}")
    seen, events = replace(seen, job=job, pods=pods), []
    # The API server keeps no cache of events, and reads all of the namespace's to answer this.
    if seen.lacks_pods(live.admission.pods) and seen.now - live.admission.at > _MAKING_PODS_SECONDS:
        events = await api.items(EVENTS, namespace, fieldSelector=f"involvedObject.uid={uid},reason=FailedCreate")
    if crashed := crashes(pods):
        await asyncio.to_thread(live.crashes.learn, crashed)
    excused = {crash.shard: live.crashes.excused(crash.shard) for crash in crashed}
    return replace(seen, job_events=events, excused=excused)


async def _create(context: Context, run: EvalRun, live: LiveRun, execution: Execution) -> Body | Trouble:
    namespace, plan = run.metadata.namespace, live.ledger.plan
    await context.accounts.ensure(namespace)
    rules = await read_rules(context, namespace)
    if rules.fault:
        return Trouble("PolicyInvalid", rules.fault, is_queue=True)
    job = allowed_job(run, plan, execution, rules, context.settings)
    try:
        if trouble := await isolate(context, job, [provider.spec for provider in plan.inputs.providers]):
            return trouble
        live.isolated = time.time()
        return await context.api.create(JOBS, job)
    except ApiError as error:
        if error.status in (400, 422):
            raise InputError(f"spec.execution, or a Provider's egress, is refused by Kubernetes: {error}") from None
        if error.status != 403:
            raise
        return refused(str(error).rpartition("is forbidden: ")[2])


async def _restore(context: Context, job: Body, live: LiveRun, execution: Execution) -> Body:
    """Undoes what would take a Job out of its quota or its isolation."""
    api, plan = context.api, live.ledger.plan
    if time.time() - live.isolated > _ISOLATION_CHECK_SECONDS:
        if not await api.get(POLICIES, plan.run.namespace, job["metadata"]["name"]):
            await isolate(context, job, [provider.spec for provider in plan.inputs.providers])
        live.isolated = time.time()
    if job["spec"]["parallelism"] > (execution.parallelism or plan.shards):
        return await api.patch(JOBS, job, {"spec": {"parallelism": execution.parallelism}})
    return job


async def allow_for_hold(context: Context, job: Body, execution: Execution) -> None:
    """A Job's own deadline runs on while a ResourceQuota refuses its pods."""
    longest = min(math.ceil(seconds(execution.deadline) + seconds(execution.queue_deadline)) + 30, 2**31 - 1)
    if not job["spec"].get("suspend") and job["spec"].get("activeDeadlineSeconds", longest) < longest:
        await context.api.patch(JOBS, job, {"spec": {"activeDeadlineSeconds": longest}})


async def stop_job(context: Context, run: EvalRun) -> None:
    """A deadline in the past removes the pods that are active, and keeps the Job and failed pods for their logs."""
    job = await _job_of(context, run)
    if job and not any(true_condition(job, kind) for kind in ("Complete", "Failed", "FailureTarget")):
        await context.api.patch(JOBS, job, {"spec": {"activeDeadlineSeconds": 1}})
