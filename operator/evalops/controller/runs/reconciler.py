"""Reconciles EvalRuns. The store says how far a run has come; the objects only follow it."""

import asyncio
import time
from contextlib import suppress

from evalops.api.base import timestamp
from evalops.api.fields import seconds
from evalops.api.plan import Ending
from evalops.api.run import EvalRun
from evalops.api.verdict import Verdict
from evalops.controller.context import Context
from evalops.controller.objects import parse, unchecked
from evalops.controller.queue import RESYNC_SECONDS, Key
from evalops.controller.runs import gate_results, progress
from evalops.controller.runs.admissions import Admissions
from evalops.controller.runs.endings import end_as_deleted, let_go, review
from evalops.controller.runs.following import follow
from evalops.controller.runs.run_pass import Memory, RunPass
from evalops.controller.runs.running import stop_job
from evalops.controller.runs.starting import start
from evalops.controller.workers import chores
from evalops.controller.workers.pool import WorkerError
from evalops.errors import InputError, UnavailableError
from evalops.kube.api import ApiError
from evalops.kube.names import FINALIZER
from evalops.lifecycle.conditions import Health, health_of

GAVE_UP = "GaveUp"  # the one ending that only the status may hold, since the store may be what failed


class Runs:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._memory: dict[Key, Memory] = {}
        self._admissions: dict[str, Admissions] = {}

    async def reconcile(self, key: Key) -> float | None:
        context = self._context
        body = await context.fetch(EvalRun, key)
        memory = self._memory.get(key)
        queue = self._admissions.setdefault(key.namespace, Admissions(context, key.namespace))
        for uid in {*queue.uids(key.name), *([memory.uid] if memory else [])} - {body and body["metadata"]["uid"]}:
            # Its finalizer was taken off, so it had no last pass.
            with suppress(InputError, UnavailableError):
                await end_as_deleted(context, queue, key.namespace, uid)
            context.runs.close(uid)
            queue.release(uid)
            if memory and memory.uid == uid:
                del self._memory[key]
        if body is None:
            await gate_results.remove_seen(context, key)
            return None
        memory = self._memory.setdefault(key, Memory(body["metadata"]["uid"]))
        this = RunPass(context, queue, key, body, memory)
        try:
            delay = await _advance(this)
        except (UnavailableError, WorkerError) as error:
            await _explain(this, error)
            raise
        finally:
            if this.has_ended:
                queue.release(memory.uid)
        memory.failing_since = None
        if delay is None or this.has_ended:
            del self._memory[key]
        return delay


async def _advance(this: RunPass) -> float | None:
    finalizers = this.body["metadata"].get("finalizers", [])
    if "deletionTimestamp" in this.body["metadata"]:
        await let_go(this.context, this.queue, this.key, this.body, this.has_ended)
        if FINALIZER in finalizers:
            await this.set_finalizers([name for name in finalizers if name != FINALIZER])
        return None
    if FINALIZER not in finalizers:
        await this.set_finalizers([*finalizers, FINALIZER])
    await _parse(this)
    if (health := health_of(this.status)) and health.reason == GAVE_UP:
        return await _give_up(this, health.message, this.status.completed_at)
    if live := await this.context.runs.open(this.key.namespace, this.uid):
        return await follow(this, live)
    if ending := await asyncio.to_thread(this.evidence.ending):
        return await this.settle(None, progress.EVIDENCE_LOST if ending.phase == "Completed" else ending)
    if this.had_ended and await this.is_intact():
        return RESYNC_SECONDS
    if this.had_ended or this.status.plan_digest:
        return await this.settle(None, progress.EVIDENCE_LOST)
    delay = await start(this)
    return await _advance(this) if delay is None else delay


async def _parse(this: RunPass) -> None:
    memory, generation = this.memory, this.body["metadata"]["generation"]
    if memory.parsed is None or memory.generation != generation:
        try:
            if this.status.plan_digest:  # a worker has shown that this spec is harmless
                memory.parsed = parse(EvalRun, this.body)
            else:
                memory.parsed = await this.context.workers.call(this.key.namespace, chores.vet, this.body)
        except InputError as error:
            memory.parsed, memory.fault = unchecked(EvalRun, this.body | {"status": None}), str(error)
        memory.generation = generation


async def _explain(this: RunPass, error: Exception) -> None:
    """Shows why an unfinished run makes no progress."""
    if this.has_ended or (isinstance(error, ApiError) and error.status == 409):
        return
    since = this.memory.failing_since = this.memory.failing_since or time.time()
    limit = this.run.spec.execution.start_deadline
    cause = f"{error}; check the store's volume or bucket, and its free space" if "store" in str(error) else error
    if (left := since + seconds(limit) - time.time()) <= 0:
        await _give_up(this, f"{cause} (it was tried for its startDeadline of {limit})", timestamp())
        return
    this.context.wake("EvalRun", this.key, left)
    health = Health("Reconciling", "Retrying", f"{cause} (it is tried for up to {limit})")
    fields = health.fields(this.body["metadata"]["generation"], this.status)
    with suppress(UnavailableError):
        await this.report(this.status.model_copy(update=fields | {"phase": this.status.phase or "Pending"}))


async def _give_up(this: RunPass, message: str, at: str | None) -> float:
    """Whatever the store says later, this run stays Failed."""
    context, run, plan = this.context, this.run, None
    ending = Ending(phase="Failed", reason=GAVE_UP, message=message, at=at)
    if not this.has_ended:
        await stop_job(context, run)
    with suppress(InputError, UnavailableError):
        if live := await context.runs.open(this.key.namespace, this.uid):
            plan = live.ledger.plan
            await asyncio.to_thread(live.ledger.end, ending)
            await this.queue.charge(live)
            await review(context, live, ending)
    context.runs.close(this.uid)
    if this.has_ended and await this.is_intact():
        return RESYNC_SECONDS
    verdicts = {gate: Verdict(gate=gate, outcome="error", message=message) for gate in run.spec.gate_names()}
    done = this.status.progress.done if this.status.progress else 0
    return await this.show_end(plan, ending.model_copy(update={"done": done}), verdicts)
