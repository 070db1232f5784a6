"""Reconciles EvalRuns. The store says how far a run has come; the objects only follow it."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

from evalops import metrics
from evalops.api.base import Metadata, timestamp
from evalops.api.fields import seconds
from evalops.api.plan import Conclusion, Ending, Plan
from evalops.api.run import EvalRun, EvalRunStatus, FinalPhase
from evalops.api.verdict import Verdict
from evalops.controller import gate_results, progress, tasks
from evalops.controller.admissions import Admissions
from evalops.controller.context import Context
from evalops.controller.creators import record_creators
from evalops.controller.datasets import POLL_SECONDS
from evalops.controller.endings import conclusion_of, end_as_deleted, let_go, review
from evalops.controller.lookout import Lookout
from evalops.controller.objects import parse, status_of, unchecked
from evalops.controller.queue import RESYNC_SECONDS, Key
from evalops.controller.queued import as_queued
from evalops.controller.restores import with_origin
from evalops.controller.rules import PolicyError
from evalops.controller.running import (
    allow_for_hold,
    granted_execution,
    observe,
    stop_job,
)
from evalops.controller.starting import try_to_pin
from evalops.controller.workers import WorkerError
from evalops.errors import InputError, UnavailableError
from evalops.gateway.runs import LiveRun
from evalops.gateway.shards import PROGRESS_SECONDS
from evalops.kube.api import ApiError, Body, Collection, moment
from evalops.kube.names import FINALIZER
from evalops.lifecycle.conditions import Health, health_of
from evalops.lifecycle.statuses import final_status, reviewing_status, running_status, unstarted_verdict, waiting_status
from evalops.store.evidence import RunEvidence

RUNS = Collection.of(EvalRun)
FINAL_PHASES = get_args(FinalPhase)

# A run is pinned only once its namespace's specs have been still for a moment, so that it sees the rest of the
# `kubectl apply` that brought it. A busy namespace holds it back for no longer than the second figure.
STILL_SECONDS, MAX_SETTLING_SECONDS = 0.5, 4.0
GAVE_UP = "GaveUp"  # the one ending that only the status may hold, since the store may be what failed


class Runs:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._memory: dict[Key, _Memory] = {}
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
            await gate_results.remove(context, key)
            return None
        memory = self._memory.setdefault(key, _Memory(body["metadata"]["uid"]))
        this = _Pass(context, queue, key, body, memory)
        try:
            delay = await this.run()
        except (UnavailableError, WorkerError) as error:
            await this.explain(error)
            raise
        finally:
            if this.has_ended:
                queue.release(memory.uid)
        memory.failing_since = None
        if delay is None or this.has_ended:
            del self._memory[key]
        return delay


@dataclass
class _Memory:
    """Of an unfinished run. Losing it costs only time."""

    uid: str
    generation: int = 0
    parsed: EvalRun | None = None
    fault: str | None = None
    reported_at: float = 0.0
    failing_since: float | None = None
    excused_until: float = 0.0  # when the run that it waits for may last have been queued


class _Pass:
    def __init__(self, context: Context, queue: Admissions, key: Key, body: Body, memory: _Memory) -> None:
        self._queue = queue
        self._position: int | None = None
        self._context, self._key, self._body, self._memory = context, key, body, memory
        self._status = status_of(body, EvalRunStatus)
        self._evidence: RunEvidence = context.evidence(key.namespace).run(memory.uid)

    @property
    def has_ended(self) -> bool:
        return self._body["status"].get("phase") in FINAL_PHASES

    async def run(self) -> float | None:
        finalizers = self._body["metadata"].get("finalizers", [])
        if "deletionTimestamp" in self._body["metadata"]:
            await let_go(self._context, self._queue, self._key, self._body, self.has_ended)
            if FINALIZER in finalizers:
                await self._set_finalizers([name for name in finalizers if name != FINALIZER])
            return None
        if FINALIZER not in finalizers:
            await self._set_finalizers([*finalizers, FINALIZER])
        run = await self._parse()
        if (health := health_of(self._status)) and health.reason == GAVE_UP:
            shown = Ending(phase="Failed", reason=GAVE_UP, message=health.message, at=self._status.completed_at)
            return await self._give_up(run, shown)
        if live := await self._context.runs.open(self._key.namespace, self._memory.uid):
            return await self._follow(run, live)
        if ending := await asyncio.to_thread(self._evidence.ending):
            return await self._settle(run, None, progress.EVIDENCE_LOST if ending.phase == "Completed" else ending)
        if self._status.phase in FINAL_PHASES and await self._is_intact():
            return RESYNC_SECONDS
        if self._status.phase in FINAL_PHASES or self._status.plan_digest:
            return await self._settle(run, None, progress.EVIDENCE_LOST)
        return await self._start(run)

    async def explain(self, error: Exception) -> None:
        """Shows why an unfinished run makes no progress."""
        if self._status.phase not in FINAL_PHASES and not (isinstance(error, ApiError) and error.status == 409):
            memory, run = self._memory, self._memory.parsed or unchecked(EvalRun, self._body | {"status": None})
            memory.failing_since = memory.failing_since or time.time()
            limit = run.spec.execution.start_deadline
            cause = (
                f"{error}; check the store's volume or bucket, and its free space" if "store" in str(error) else error
            )
            if (left := memory.failing_since + seconds(limit) - time.time()) <= 0:
                ending = Ending.failed(GAVE_UP, f"{cause} (it was tried for its startDeadline of {limit})")
                await self._give_up(self._current(run), ending.model_copy(update={"at": timestamp()}))
                return
            self._context.wake("EvalRun", self._key, left)
            health = Health("Reconciling", "Retrying", f"{cause} (it is tried for up to {limit})")
            fields = health.fields(self._body["metadata"]["generation"], self._status)
            with suppress(UnavailableError):
                await self._report(self._status.model_copy(update=fields | {"phase": self._status.phase or "Pending"}))

    async def _give_up(self, run: EvalRun, ending: Ending) -> float:
        """Whatever the store says later, this run stays Failed."""
        plan, uid = None, self._memory.uid
        if not self.has_ended:
            await stop_job(self._context, run)
        with suppress(InputError, UnavailableError):
            if live := await self._context.runs.open(self._key.namespace, uid):
                plan = live.ledger.plan
                await asyncio.to_thread(live.ledger.end, ending)
                await self._queue.charge(live)
                await review(self._context, live, ending)
        self._context.runs.close(uid)
        if self.has_ended and await self._is_intact():
            return RESYNC_SECONDS
        verdicts = {gate: Verdict(gate=gate, outcome="error", message=ending.message) for gate in run.spec.gate_names()}
        done = self._status.progress.done if self._status.progress else 0
        return await self._conclude(run, plan, ending.model_copy(update={"done": done}), verdicts)

    async def _parse(self) -> EvalRun:
        memory, generation = self._memory, self._body["metadata"]["generation"]
        if memory.parsed is None or memory.generation != generation:
            try:
                if self._status.plan_digest:  # a worker has shown that this spec is harmless
                    memory.parsed = parse(EvalRun, self._body)
                else:
                    memory.parsed = await self._context.workers.call(self._key.namespace, tasks.vet, self._body)
            except InputError as error:
                memory.parsed, memory.fault = unchecked(EvalRun, self._body | {"status": None}), str(error)
            memory.generation = generation
        assert memory.parsed
        return self._current(memory.parsed)

    def _current(self, run: EvalRun) -> EvalRun:
        return run.model_copy(update={"status": self._status, "metadata": unchecked(Metadata, self._body["metadata"])})

    async def _start(self, run: EvalRun) -> float | None:
        context, now = self._context, time.time()
        created = moment(self._body["metadata"]["creationTimestamp"])
        if self._status.phase is None:  # an earlier run of this name may have been removed by force
            await gate_results.remove(context, self._key)
        if self._memory.fault:
            return await self._never_start(run, Ending.failed("Invalid", self._memory.fault))
        if run.spec.cancel:
            return await self._never_start(run, progress.CANCELLED)
        await context.accounts.ensure(self._key.namespace)
        unsettled = context.edited_at.get(self._key.namespace, 0) + STILL_SECONDS - time.time()
        if unsettled > 0 and now - created < MAX_SETTLING_SECONDS:
            return unsettled
        try:
            waiting = await try_to_pin(context, run)
        except InputError as error:
            return await self._never_start(run, Ending.failed("CannotStart", str(error)))
        if waiting is None:
            await record_creators(context, self._body, await asyncio.to_thread(self._evidence.started_plan))
            return await self.run()
        # Neither is time without an operator held against the run, nor the queueing of a run that it waits for.
        if waiting.reason == "EarlierRunUnfinished" and self._queue.has_queue:
            self._memory.excused_until = min(now, created + seconds(run.spec.execution.queue_deadline))
        step = progress.while_pending(run, waiting, now - max(created + 1, context.started, self._memory.excused_until))
        if isinstance(step, Ending):
            return await self._never_start(run, step)
        await self._report(waiting_status(run, step.reason, step.message))
        return min(step.look_again, POLL_SECONDS)  # it may be waiting for a ConfigMap

    async def _never_start(self, run: EvalRun, ending: Ending) -> float:
        ending = await asyncio.to_thread(self._evidence.save_ending, ending.model_copy(update={"at": timestamp()}))
        return await self._settle(run, None, ending)

    async def _follow(self, run: EvalRun, live: LiveRun) -> float:
        ledger, plan = live.ledger, live.ledger.plan
        if ledger.ending is None:
            step = await self._next_step(run, live)
            if isinstance(step, progress.GoOn):
                await gate_results.publish(self._context, run, plan, {})
                return await self._show_progress(self._status_at(run, live, step), step)
            await asyncio.to_thread(ledger.end, step)
        if self._status.phase not in FINAL_PHASES:
            await self._queue.charge(live)
        self._context.runs.close(self._memory.uid)
        if self._status.phase not in FINAL_PHASES and ledger.ending and ledger.ending.phase != "Completed":
            await stop_job(self._context, run)
        stop = progress.CANCELLED if run.spec.cancel else None
        if self._status.phase not in FINAL_PHASES and (held := await review(self._context, live, stop)):
            self._queue.release(self._memory.uid)
            await gate_results.publish(self._context, run, plan, {})
            await self._report(reviewing_status(run, plan, held.reason, held.message))
            return held.look_again
        return await self._settle(run, plan, await conclusion_of(self._context, self._key.namespace, self._memory.uid))

    async def _next_step(self, run: EvalRun, live: LiveRun) -> Ending | progress.GoOn:
        if self._status.phase in FINAL_PHASES:  # the store was restored to an earlier moment
            return progress.EVIDENCE_LOST
        if run.spec.cancel:
            return progress.CANCELLED
        try:
            if wait := await self._queue.admit(run, live):
                self._position, waited = wait.position, time.time() - moment(live.ledger.plan.started_at) - 1
                poll = progress.QUEUE_POLL_SECONDS
                return progress.while_queued(run.spec.execution, wait.reason, wait.message, waited, poll)
            return await self._watch_over(run, live)
        except InputError as error:
            return Ending.failed("PolicyViolation" if isinstance(error, PolicyError) else "InvalidPod", str(error))

    async def _watch_over(self, run: EvalRun, live: LiveRun) -> Ending | progress.GoOn:
        execution = granted_execution(live)
        if live.store_fault and not progress.is_silent(time.time(), live.store_fault[0]):
            raise UnavailableError(live.store_fault[1])
        if execution.stop_when_blocked and live.look is None:
            live.look = Lookout(self._context, live.ledger)
        if self._status.queue:
            live.held = time.time()
        seen = await observe(self._context, run, live)
        step = progress.while_running(run, execution, seen)
        if isinstance(step, progress.GoOn) and step.is_queue and seen.job:
            await allow_for_hold(self._context, seen.job, execution)
        return step

    def _status_at(self, run: EvalRun, live: LiveRun, step: progress.GoOn) -> EvalRunStatus:
        status = running_status(run, live.ledger.plan, live.ledger.done, step.reason, step.message)
        if step.is_queue or live.admission is None:
            return as_queued(status, self._status, self._position)
        held = progress.held_seconds(self._status, live.admission.at, time.time())
        return status.model_copy(update={"held_seconds": held or None})

    async def _show_progress(self, status: EvalRunStatus, step: progress.GoOn) -> float:
        if status != self._status:
            early = self._memory.reported_at + PROGRESS_SECONDS - time.monotonic()
            if early > 0 and status.conditions == self._status.conditions:
                return min(early, step.look_again)
            self._memory.reported_at = time.monotonic()
            await self._report(status)
        return step.look_again

    async def _settle(self, run: EvalRun, plan: Plan | None, end: Conclusion | Ending) -> float:
        if isinstance(end, Conclusion):
            verdicts = {verdict.gate: verdict for verdict in end.verdicts}
        else:
            verdicts = {gate: unstarted_verdict(gate, end) for gate in run.spec.gate_names()}
        return await self._conclude(run, plan, end, verdicts)

    async def _conclude(
        self, run: EvalRun, plan: Plan | None, end: Conclusion | Ending, verdicts: dict[str, Verdict]
    ) -> float:
        status = final_status(run, plan, end, await gate_results.publish(self._context, run, plan, verdicts))
        await self._report(status)
        if self._status.phase not in FINAL_PHASES:
            _count(status)
        await self._context.accounts.ensure(self._key.namespace, RESYNC_SECONDS)
        return RESYNC_SECONDS

    async def _is_intact(self) -> bool:
        """Whether the GateResults still say what the status does. They then outlast the store's content."""
        results = await gate_results.listed(self._context, self._key)
        own = {
            body["spec"]["gate"]: body["status"]["outcome"]
            for body in results
            if body["spec"]["runUID"] == self._memory.uid
        }
        is_current = self._status.observed_generation == self._body["metadata"]["generation"]
        return is_current and own == {gate.name: gate.outcome for gate in self._status.gates or ()}

    async def _set_finalizers(self, finalizers: list[str]) -> None:
        metadata = {"finalizers": finalizers, "annotations": with_origin(self._body)}
        self._body = await self._context.api.patch(RUNS, self._body, {"metadata": metadata})

    async def _report(self, status: EvalRunStatus) -> None:
        self._body = await self._context.report(EvalRun, self._body, status)


def _count(status: EvalRunStatus) -> None:
    metrics.RUNS_FINISHED.labels(status.phase).inc()
    for gate in status.gates or ():
        metrics.GATE_OUTCOMES.labels(gate.outcome).inc()
    if summary := status.summary:
        for outcome, count in (("passed", summary.passed), ("failed", summary.failed), ("error", summary.errored)):
            metrics.CASES.labels(outcome).inc(count)
