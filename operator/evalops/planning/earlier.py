"""The earlier runs that a run builds on: its baseline, and the run whose answers it scores again."""

import math
from collections.abc import Callable, Mapping

from evalops.api.base import Metadata
from evalops.api.fields import seconds
from evalops.api.plan import Inputs, PinnedRun, Plan
from evalops.api.run import EvalRun
from evalops.errors import InputError
from evalops.planning.resolve import UnresolvedError
from evalops.store.evidence import Evidence, RunEvidence
from evalops.store.expiry import EXPIRED

Fits = Callable[[Plan, RunEvidence], bool]


def with_earlier_runs(run: EvalRun, inputs: Inputs, evidence: Evidence, living: Mapping[str, Metadata]) -> Inputs:
    """`living` holds the EvalRun objects by name. Each hides stored runs of its name, and has the say on labels.

    Windows of traces are taken here too, since they depend on a rescored run, and a baseline may depend on them.
    """
    baseline, recorded = run.spec.baseline, run.spec.target.recorded
    found: dict[str, PinnedRun | None] = {}
    if baseline and baseline.run:
        fits = _passed(run) if baseline.run == run.name else _is_whole  # or a blocked run would be its own standard
        found["baseline"] = _named(baseline.run, run, evidence, living, ("spec", "baseline", "run"), fits)
    elif baseline and baseline.selector:
        found["baseline"] = _selected(baseline.selector, run, evidence, living)
    if recorded and recorded.run:
        found["rescored"] = _named(recorded.run, run, evidence, living, ("spec", "target", "recorded", "run"))
    if any(pin.traces for pin in inputs.datasets):
        from evalops.planning.windows import with_windows

        source = found.get("rescored")
        inputs = with_windows(inputs, evidence, evidence.run(source.uid).started_plan().inputs if source else None)
    if baseline and baseline.earlier:
        found["baseline"] = _earlier_window(seconds(baseline.earlier), inputs, evidence)
    return inputs.model_copy(update=found)


def _earlier_window(gap: float, inputs: Inputs, evidence: Evidence) -> PinnedRun | None:
    """It need not have passed, or a monitor that starts with no baseline could never get one."""
    if not (windows := {pin.name: pin.window for pin in inputs.datasets if pin.window}):
        raise InputError("spec.baseline.earlier needs a Dataset with source.traces; use run or selector")
    evaluators = {(pin.name, pin.digest) for pin in inputs.evaluators}
    for earlier in map(evidence.run, evidence.run_uids()):
        if (plan := earlier.plan()) is None or not _is_whole(plan, earlier):
            continue
        ends = {(pin.name, pin.definition): pin.window.end for pin in plan.inputs.datasets if pin.window}
        if (
            all(
                ends.get((name, own.definition), math.inf) <= min(own.start, own.end - gap)
                for name, own in windows.items()
            )
            and evaluators <= {(pin.name, pin.digest) for pin in plan.inputs.evaluators}
            and plan.candidate.target.recorded
            and (conclusion := earlier.conclusion())
            and conclusion.ending.phase == "Completed"
        ):
            return _pinned(plan)
    return None


def _pinned(plan: Plan) -> PinnedRun:
    return PinnedRun(name=plan.run.name, uid=plan.run.uid, digest=plan.digest)


def _is_whole(plan: Plan, _: RunEvidence) -> bool:
    """A debugging run is no baseline: beside its few cases, any number of others could fail unpaired."""
    return not plan.spec.select and not plan.candidate.cached


def _passed(run: EvalRun) -> Fits:
    def fits(plan: Plan, earlier: RunEvidence) -> bool:
        conclusion = earlier.conclusion()
        if conclusion is None or conclusion.ending.phase != "Completed" or not _is_whole(plan, earlier):
            return False
        passed = {verdict.gate for verdict in conclusion.verdicts if verdict.outcome == "passed"}
        return passed.issuperset(run.spec.gate_names() or plan.spec.gate_names())

    return fits


def _named(
    name: str,
    run: EvalRun,
    evidence: Evidence,
    living: Mapping[str, Metadata],
    path: tuple[str, ...],
    fits: Fits = lambda *_: True,
) -> PinnedRun:
    uids = [living[name].uid] if name in living and name != run.name else evidence.run_uids(name)
    uids = [uid for uid in uids if uid != run.metadata.uid]
    for earlier in map(evidence.run, uids):
        plan = earlier.plan()
        if plan and not fits(plan, earlier):
            continue
        if plan is None or (ending := earlier.final_ending(plan)) is None:
            raise UnresolvedError("EarlierRunUnfinished", path, f"run {name} has not finished")
        if ending.phase != "Completed":
            raise UnresolvedError("ReferenceNotReady", path, f"run {name} is {ending.phase}; name one that completed")
        if earlier.has(EXPIRED):
            message = f"the results of run {name} expired under the namespace's retention; run it again"
            raise UnresolvedError("ReferenceNotReady", path, message)
        return _pinned(plan)
    which = "" if not uids else " that passed" if name == run.name else " without select or --cache"
    raise UnresolvedError("ReferenceMissing", path, f"there is no run named {name}{which}; run it first")


def _selected(
    selector: Mapping[str, str], run: EvalRun, evidence: Evidence, living: Mapping[str, Metadata]
) -> PinnedRun | None:
    labels, fits = {metadata.uid: metadata.labels for metadata in living.values()}, _passed(run)
    for uid in evidence.run_uids():
        plan = evidence.run(uid).plan()
        if plan and selector.items() <= labels.get(uid, plan.run.labels).items() and fits(plan, evidence.run(uid)):
            return _pinned(plan)
    return None
