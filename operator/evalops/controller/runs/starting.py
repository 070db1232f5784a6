"""Pins a run to what the API server holds at this moment."""

import asyncio
import time

from evalops.api.base import moment, timestamp
from evalops.api.fields import seconds
from evalops.api.plan import Ending
from evalops.api.run import EvalRun
from evalops.controller.context import Context, Sighting
from evalops.controller.datasets.reconciler import POLL_SECONDS
from evalops.controller.queue import Key
from evalops.controller.runs import gate_results, progress
from evalops.controller.runs.creators import record_creators
from evalops.controller.runs.restores import restore
from evalops.controller.runs.run_pass import RunPass
from evalops.controller.workers import chores
from evalops.controller.workers.references import call_with_references
from evalops.errors import InputError
from evalops.kube.api import quantity
from evalops.lifecycle.statuses import waiting_status

# A run is pinned only once its namespace's specs have been still for a moment, so that it sees the rest of the
# `kubectl apply` that brought it. A busy namespace holds it back for no longer than the second figure.
STILL_SECONDS, MAX_SETTLING_SECONDS = 0.5, 4.0


async def start(this: RunPass) -> float | None:
    """None once the run is pinned, and otherwise the seconds until its next pass."""
    context, run, memory, now = this.context, this.run, this.memory, time.time()
    created = moment(this.body["metadata"]["creationTimestamp"])
    if not memory.is_name_clear:  # an earlier run of this name may have been removed by force
        await gate_results.remove(context, this.key)
        memory.is_name_clear = True
    if memory.fault:
        return await _never_start(this, Ending.failed("Invalid", memory.fault))
    if run.spec.cancel:
        return await _never_start(this, progress.CANCELLED)
    await context.accounts.ensure(this.key.namespace)
    unsettled = context.edited_at.get(this.key.namespace, 0) + STILL_SECONDS - time.time()
    if unsettled > 0 and now - created < MAX_SETTLING_SECONDS:
        return unsettled
    try:
        waiting = await _try_to_pin(context, run)
    except InputError as error:
        return await _never_start(this, Ending.failed("CannotStart", str(error)))
    if waiting is None:
        await record_creators(context, this.body, await asyncio.to_thread(this.evidence.started_plan))
        return None
    # Neither is time without an operator held against the run, nor the queueing of a run that it waits for.
    if waiting.reason == "EarlierRunUnfinished" and this.queue.has_queue:
        memory.excused_until = min(now, created + seconds(run.spec.execution.queue_deadline))
    step = progress.while_pending(run, waiting, now - max(created + 1, context.started, memory.excused_until))
    if isinstance(step, Ending):
        return await _never_start(this, step)
    await this.report(waiting_status(run, step.reason, step.message))
    return min(step.look_again, POLL_SECONDS)  # it may be waiting for a ConfigMap


async def _never_start(this: RunPass, ending: Ending) -> float:
    ending = await asyncio.to_thread(this.evidence.save_ending, ending.model_copy(update={"at": timestamp()}))
    return await this.settle(None, ending)


async def _try_to_pin(context: Context, run: EvalRun) -> chores.Waiting | None:
    """Raises InputError if the run can never start."""
    if restored := await restore(context, run):
        return None if restored is True else restored
    if obstacle := run.spec.target.obstacle(on_cluster=True):
        raise InputError(f"spec.target: {obstacle}")
    earlier = await _earlier_runs(context, run)
    living = {name: sighting.metadata for name, sighting in earlier.items()}
    namespace, memory = run.metadata.namespace, int(quantity(context.settings.workers.memory))
    outcome = await call_with_references(context, namespace, chores.references(run), chores.start, run, living, memory)
    if outcome and outcome.reason == "EarlierRunUnfinished":
        for name in _named_runs(run):  # one that ended before it started has no plan, and never will
            if name in earlier and earlier[name].phase in ("Failed", "Cancelled"):
                return chores.Waiting(
                    "ReferenceNotReady", f"run {name} is {earlier[name].phase}; name one that completed"
                )
    return outcome


def _named_runs(run: EvalRun) -> list[str]:
    return [source.run for source in (run.spec.baseline, run.spec.target.recorded) if source and source.run]


async def _earlier_runs(context: Context, run: EvalRun) -> dict[str, Sighting]:
    namespace, baseline = run.metadata.namespace, run.spec.baseline
    earlier: dict[str, Sighting] = {}
    if baseline and baseline.selector:
        earlier = {key.name: seen for key, seen in context.seen["EvalRun"].items() if key.namespace == namespace}
    for name in _named_runs(run):
        earlier.pop(name, None)
        if body := await context.fetch(EvalRun, Key(namespace, name)):
            earlier[name] = Sighting(body)
    return earlier
