"""Follows a pinned run through the queue and its Job to its conclusion."""

import asyncio
import time

from evalops.api.base import moment
from evalops.api.plan import Ending
from evalops.api.run import EvalRun, EvalRunStatus
from evalops.controller.policies.rules import PolicyError
from evalops.controller.runs import gate_results, progress
from evalops.controller.runs.endings import conclusion_of, review
from evalops.controller.runs.lookout import Lookout
from evalops.controller.runs.run_pass import RunPass
from evalops.controller.runs.running import allow_for_hold, granted_execution, observe, stop_job
from evalops.errors import InputError, UnavailableError
from evalops.gateway.runs import LiveRun
from evalops.gateway.shards import PROGRESS_SECONDS
from evalops.lifecycle.statuses import as_queued, reviewing_status, running_status


async def follow(this: RunPass, live: LiveRun) -> float:
    context, run, ledger, plan = this.context, this.run, live.ledger, live.ledger.plan
    if ledger.ending is None:
        step = await _next_step(this, run, live)
        if isinstance(step, progress.GoOn):
            await gate_results.publish(context, run, plan, {})
            return await _show_progress(this, _status_at(run, live, step), step)
        await asyncio.to_thread(ledger.end, step)
    if not this.had_ended:
        await this.queue.charge(live)
    context.runs.close(this.uid)
    if not this.had_ended:
        if ledger.ending and ledger.ending.phase != "Completed":
            await stop_job(context, run)
        if held := await review(context, live, progress.CANCELLED if run.spec.cancel else None):
            this.queue.release(this.uid)
            await gate_results.publish(context, run, plan, {})
            await this.report(reviewing_status(run, plan, held.reason, held.message))
            return held.look_again
    return await this.settle(plan, await conclusion_of(context, this.key.namespace, this.uid))


async def _next_step(this: RunPass, run: EvalRun, live: LiveRun) -> Ending | progress.GoOn:
    if this.had_ended:  # the store was restored to an earlier moment
        return progress.EVIDENCE_LOST
    if run.spec.cancel:
        return progress.CANCELLED
    try:
        if wait := await this.queue.admit(run, live):
            waited, poll = time.time() - moment(live.ledger.plan.started_at) - 1, progress.QUEUE_POLL_SECONDS
            return progress.while_queued(run.spec.execution, wait.reason, wait.message, waited, poll, wait.position)
        return await _watch_over(this, run, live)
    except InputError as error:
        return Ending.failed("PolicyViolation" if isinstance(error, PolicyError) else "InvalidPod", str(error))


async def _watch_over(this: RunPass, run: EvalRun, live: LiveRun) -> Ending | progress.GoOn:
    execution = granted_execution(live)
    if live.store_fault and not progress.is_silent(time.time(), live.store_fault[0]):
        raise UnavailableError(live.store_fault[1])
    if execution.stop_when_blocked and live.look is None:
        live.look = Lookout(this.context, live.ledger)
    if run.status.queue:
        live.held = time.time()
    seen = await observe(this.context, run, live)
    step = progress.while_running(run, execution, seen)
    if isinstance(step, progress.GoOn) and step.is_queue and seen.job:
        await allow_for_hold(this.context, seen.job, execution)
    return step


def _status_at(run: EvalRun, live: LiveRun, step: progress.GoOn) -> EvalRunStatus:
    status = running_status(run, live.ledger.plan, live.ledger.done, step.reason, step.message)
    if step.is_queue or live.admission is None:
        return as_queued(status, run.status, step.position)
    held = progress.held_seconds(run.status, live.admission.at, time.time())
    return status.model_copy(update={"held_seconds": held or None})


async def _show_progress(this: RunPass, status: EvalRunStatus, step: progress.GoOn) -> float:
    if status != this.status:
        early = this.memory.reported_at + PROGRESS_SECONDS - time.monotonic()
        if early > 0 and status.conditions == this.status.conditions:
            return min(early, step.look_again)
        this.memory.reported_at = time.monotonic()
        await this.report(status)
    return step.look_again
