"""The order in which runs are started, so that each follows those that it builds on."""

import graphlib

from evalops.api.run import EvalRun
from evalops.manifests.load import Loaded


def _builds_on(run: EvalRun, other: EvalRun) -> bool:
    baseline, recorded = run.spec.baseline, run.spec.target.recorded
    return other.name in (baseline and baseline.run, recorded and recorded.run)


def _selects(run: EvalRun, other: EvalRun) -> bool:
    selector = run.spec.baseline.selector if run.spec.baseline else None
    return selector is not None and selector.items() <= other.metadata.labels.items()


def in_running_order(runs: list[Loaded[EvalRun]]) -> list[Loaded[EvalRun]]:
    by_name = {loaded.resource.name: loaded for loaded in runs}
    order: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter(dict.fromkeys(by_name, ()))
    for run in (loaded.resource for loaded in runs):
        if not (run.spec.baseline or (run.spec.target.recorded and run.spec.target.recorded.run)):
            continue
        for other in (loaded.resource for loaded in runs if loaded.resource is not run):
            if _builds_on(run, other) or (_selects(run, other) and not _selects(other, run)):
                order.add(run.name, other.name)
    try:
        return [by_name[name] for name in order.static_order()]
    except graphlib.CycleError as error:
        circle = error.args[1]
        raise by_name[circle[0]].document.error(("spec",), f"runs wait for each other: {', '.join(circle)}") from None
