"""Pins a run to what the API server holds at this moment."""

import asyncio

from evalops.api.kinds import KINDS
from evalops.api.run import EvalRun
from evalops.controller import tasks
from evalops.controller.context import Context, Sighting
from evalops.controller.datasets import is_outdated
from evalops.controller.queue import Key
from evalops.errors import InputError
from evalops.kube.api import CONFIG_MAPS, Body


async def try_to_pin(context: Context, run: EvalRun) -> tasks.Waiting | None:
    """Raises InputError if the run can never start."""
    if obstacle := run.spec.target.obstacle(on_cluster=True):
        raise InputError(f"spec.target: {obstacle}")
    namespace = run.metadata.namespace
    bodies: dict[tuple[str, str], Body | None] = {}
    wanted = tasks.references(run)
    earlier = await _earlier_runs(context, run)
    living = {name: sighting.metadata for name, sighting in earlier.items()}
    while True:
        found = await asyncio.gather(*(_read(context, kind, Key(namespace, name)) for kind, name in wanted))
        bodies.update(zip(wanted, found, strict=True))
        outcome = await context.workers.call(namespace, tasks.start, run, bodies, living)
        if not isinstance(outcome, tasks.Wanted):
            break
        wanted = [(outcome.kind, outcome.name)]
    if outcome and outcome.reason == "EarlierRunUnfinished":
        for name in _named_runs(run):  # one that ended before it started has no plan, and never will
            if name in earlier and earlier[name].phase in ("Failed", "Cancelled"):
                return tasks.Waiting(
                    "ReferenceNotReady", f"run {name} is {earlier[name].phase}; name one that completed"
                )
    return outcome


async def _read(context: Context, kind: str, key: Key) -> Body | None:
    if kind == "ConfigMap":
        return await context.api.get(CONFIG_MAPS, *key)
    body = await context.fetch(KINDS[kind], key)
    if body and kind == "Dataset" and await is_outdated(context, body):
        context.wake(kind, key)
        return body | {"status": {}}
    return body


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
