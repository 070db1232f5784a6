"""Pins a run to what the API server holds at this moment."""

from evalops.api.run import EvalRun
from evalops.controller import tasks
from evalops.controller.context import Context, Sighting
from evalops.controller.queue import Key
from evalops.controller.references import call_with_references
from evalops.controller.restores import restore
from evalops.errors import InputError


async def try_to_pin(context: Context, run: EvalRun) -> tasks.Waiting | None:
    """Raises InputError if the run can never start."""
    if restored := await restore(context, run):
        return None if restored is True else restored
    if obstacle := run.spec.target.obstacle(on_cluster=True):
        raise InputError(f"spec.target: {obstacle}")
    earlier = await _earlier_runs(context, run)
    living = {name: sighting.metadata for name, sighting in earlier.items()}
    namespace = run.metadata.namespace
    outcome = await call_with_references(context, namespace, tasks.references(run), tasks.start, run, living)
    if outcome and outcome.reason == "EarlierRunUnfinished":
        for name in _named_runs(run):  # one that ended before it started has no plan, and never will
            if name in earlier and earlier[name].phase in ("Failed", "Cancelled"):
                return tasks.Waiting(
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
