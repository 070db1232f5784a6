"""Reconciles EvalTasks. A task speaks only through the run whose UID its own status records."""

import asyncio
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from evalops.api import API_VERSION
from evalops.api.base import digest_of, timestamp
from evalops.api.fields import seconds
from evalops.api.run import EvalRun, EvalRunStatus
from evalops.api.task import TASK_LABEL, EvalTask, EvalTaskStatus, TaskRun, next_tick
from evalops.controller.context import Context
from evalops.controller.objects import status_of
from evalops.controller.queue import RESYNC_SECONDS, Key
from evalops.controller.runs.restores import reclaim
from evalops.controller.tasks.history import has_ended, surplus
from evalops.controller.tasks.inputs import UnreadyError, current_inputs, pinned_other
from evalops.controller.workers import chores
from evalops.errors import InputError
from evalops.kube.api import ApiError, Body, Collection, controller_of, is_observed, owner_reference
from evalops.lifecycle.conditions import Health, health_of
from evalops.lifecycle.monitors import NO_RUN, observed

RUNS = Collection.of(EvalRun)
SETTLING_SECONDS = 0.2  # lets the rest of an apply arrive, so that it starts one run and not several
RETRY_SECONDS = 10.0
_STARTING = Health("Reconciling", "Starting", "a run of its current inputs is about to start")
_SUSPENDED = Health("Stalled", "Suspended", "its current inputs have no run; set suspend to false to start one")


@dataclass
class _Memory:
    """Of one generation of a task. Losing it costs only time, or a run that is then cancelled."""

    edition: tuple[str, int]
    task: EvalTask | InputError
    waiting_since: float | None = None
    unrecorded: tuple[str | None, TaskRun] | None = None  # a run that was made for these inputs


class EvalTasks:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._memory: dict[Key, _Memory] = {}

    async def reconcile(self, key: Key) -> float | None:
        body = await self._context.fetch(EvalTask, key)
        if body is None or "deletionTimestamp" in body["metadata"]:
            self._memory.pop(key, None)
            return None
        edition = (body["metadata"]["uid"], body["metadata"]["generation"])
        if key not in self._memory or self._memory[key].edition != edition:
            try:
                self._memory[key] = _Memory(edition, await self._context.workers.call(key.namespace, chores.vet, body))
            except InputError as error:
                self._memory[key] = _Memory(edition, error)
        await self._context.accounts.ensure(key.namespace, RESYNC_SECONDS)
        return await _Pass(self._context, body, self._memory[key]).run()


class _Pass:
    def __init__(self, context: Context, body: Body, memory: _Memory) -> None:
        self._context, self._body, self._memory = context, body, memory
        self._namespace: str = body["metadata"]["namespace"]
        self._status = status_of(body, EvalTaskStatus)

    async def run(self) -> float:
        if isinstance(task := self._memory.task, InputError):
            await self._report(Health("Stalled", "Invalid", str(task)), monitor=self._status.monitor and NO_RUN)
            return RESYNC_SECONDS
        try:
            inputs = await current_inputs(self._context, task)
        except UnreadyError as error:
            return await self._wait(task, error)
        self._memory.waiting_since = None
        template = task.spec.template.model_dump(mode="json", exclude_defaults=True)
        digest = digest_of([template, [each.dump() for each in inputs]])
        if digest != self._status.inputs_digest:
            monitor = NO_RUN if any(each.window for each in inputs) else None
            return await self._start_over(task, inputs=inputs, inputs_digest=digest, monitor=monitor)
        if self._status.run is None:
            return await self._start(task)
        return await self._follow(task, self._status.run)

    async def _wait(self, task: EvalTask, error: UnreadyError) -> float:
        since = self._memory.waiting_since = self._memory.waiting_since or time.time()
        is_late = time.time() - since > seconds(task.spec.template.spec.execution.start_deadline)
        health = Health("Stalled" if is_late else "Reconciling", error.reason, str(error))
        await self._report(health, monitor=self._status.monitor and NO_RUN)
        return RETRY_SECONDS

    async def _start_over(self, task: EvalTask, **fields: Any) -> float:
        """The earlier verdict is taken back before anything else is tried."""
        await self._report(_SUSPENDED if task.spec.suspend else _STARTING, run=None, **fields)
        await asyncio.sleep(SETTLING_SECONDS)
        return 0

    async def _start(self, task: EvalTask) -> float:
        if task.spec.suspend:
            await self._report(_SUSPENDED)
            return RESYNC_SECONDS
        memory = self._memory
        if memory.unrecorded is None or memory.unrecorded[0] != self._status.inputs_digest:
            try:
                new = self._new_run(task)
                found = await reclaim(self._context, task, new["spec"])
                made = (found or await self._context.api.create(RUNS, new))["metadata"]
            except ApiError as error:
                if error.status not in (400, 403, 422):
                    raise
                await self._report(Health("Stalled", "RunRefused", f"the cluster refused its run: {error}"))
                return RETRY_SECONDS
            memory.unrecorded = (self._status.inputs_digest, TaskRun(name=made["name"], uid=made["uid"]))
        await self._report(_STARTING, run=memory.unrecorded[1])
        memory.unrecorded = None
        return 0

    def _new_run(self, task: EvalTask) -> Body:
        # Nothing of the task's own metadata: a GitOps tool would take the run for one of its objects, and prune it.
        metadata = {
            "generateName": f"{task.name}-",
            "namespace": self._namespace,
            "labels": task.run_labels(),
            "ownerReferences": [owner_reference(task)],
        }
        spec = self._body["spec"]["template"]["spec"]
        return {"apiVersion": API_VERSION, "kind": "EvalRun", "metadata": metadata, "spec": spec}

    async def _follow(self, task: EvalTask, current: TaskRun) -> float:
        run = await self._context.api.get(RUNS, self._namespace, current.name)
        if run is None or run["metadata"]["uid"] != current.uid or "deletionTimestamp" in run["metadata"]:
            return await self._start_over(task)
        status = status_of(run, EvalRunStatus)
        plan = await asyncio.to_thread(self._context.evidence(self._namespace).run(current.uid).plan)
        if plan and pinned_other(plan.inputs, self._status.inputs or []):
            return await self._start_over(task)
        if self._status.monitor and has_ended(run):  # it stands while the schedule's next run is under way
            review = await asyncio.to_thread(self._context.evidence(self._namespace).run(current.uid).closing)
            self._status = self._status.model_copy(update={"monitor": observed(current.name, status, plan, review)})
        due = None
        if task.spec.schedule and not task.spec.suspend and has_ended(run):
            # Counted from the run's end, so ticks during a run are dropped, and those missed since give one run.
            ended = status.completed_at or run["metadata"]["creationTimestamp"]
            due = next_tick(task.spec.schedule, datetime.fromisoformat(ended))
        health = (is_observed(run) and health_of(status)) or Health("Reconciling", "Pending", "it has not started")
        shown = Health(health.state, health.reason, f"run {current.name}: {health.message}")
        await self._report(shown, next_run_at=due and timestamp(due))
        await self._tidy(task, current)
        # Only after the report: a run that ends just before a tick would otherwise never show its verdict.
        if due and due.timestamp() <= time.time():
            return await self._start_over(task)
        return due.timestamp() - time.time() if due else RESYNC_SECONDS

    async def _tidy(self, task: EvalTask, current: TaskRun) -> None:
        api = self._context.api
        earlier = [
            run
            for run in await api.items(RUNS, self._namespace, labelSelector=f"{TASK_LABEL}={task.name}")
            if (controller_of(run, "EvalTask") or {}).get("uid") == task.metadata.uid
            and run["metadata"]["uid"] != current.uid
            and "deletionTimestamp" not in run["metadata"]
        ]
        for run in earlier:
            if not has_ended(run) and not run["spec"]["cancel"]:
                await api.patch(RUNS, run, {"spec": {"cancel": True}})
        if len(earlier) > task.spec.history_limit:
            users = [await api.items(each, self._namespace) for each in (RUNS, Collection.of(EvalTask))]
            for run in surplus(earlier, task.spec.history_limit, *users):
                await api.delete(RUNS, run)

    async def _report(self, health: Health, **fields: Any) -> None:
        fields = {"next_run_at": None} | fields | health.fields(self._body["metadata"]["generation"], self._status)
        self._status = self._status.model_copy(update=fields)
        self._body = await self._context.report(EvalTask, self._body, self._status)
