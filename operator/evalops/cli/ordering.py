"""The order in which runs are started, so that each follows those that it builds on."""

import graphlib

from evalops.api.run import EvalRun
from evalops.manifests.load import Loaded


def _selects(run: EvalRun, other: EvalRun) -> bool:
    selector = run.spec.baseline.selector if run.spec.baseline else None
    return selector is not None and selector.items() <= other.metadata.labels.items()


def in_running_order(runs: list[Loaded[EvalRun]]) -> list[Loaded[EvalRun]]:
    by_name = {loaded.resource.name: loaded for loaded in runs}
    order: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter(dict.fromkeys(by_name, ()))
    for run in (loaded.resource for loaded in runs):
        baseline, recorded = run.spec.baseline, run.spec.target.recorded
        named = (source.run for source in (baseline, recorded) if source and source.run)
        order.add(run.name, *(name for name in named if name in by_name and name != run.name))
        for other in (loaded.resource for loaded in runs) if baseline and baseline.selector is not None else ():
            if _selects(run, other) and not _selects(other, run):
                order.add(run.name, other.name)
    try:
        return [by_name[name] for name in order.static_order()]
    except graphlib.CycleError as error:
        circle = error.args[1]
        raise by_name[circle[0]].document.error(("spec",), f"runs wait for each other: {', '.join(circle)}") from None
