"""The earlier runs that a run builds on: its baseline, and the run whose answers it scores again."""

from collections.abc import Callable, Mapping

from evalops.api.base import Metadata
from evalops.api.plan import Inputs, PinnedRun, Plan
from evalops.api.run import EvalRun
from evalops.planning.resolve import UnresolvedError
from evalops.store.evidence import Evidence, RunEvidence

Fits = Callable[[Plan, RunEvidence], bool]


def with_earlier_runs(run: EvalRun, inputs: Inputs, evidence: Evidence, living: Mapping[str, Metadata]) -> Inputs:
    """`living` holds the EvalRun objects by name. Each hides stored runs of its name, and has the say on labels."""
    baseline, recorded = run.spec.baseline, run.spec.target.recorded
    found: dict[str, PinnedRun | None] = {}
    if baseline and baseline.run:
        fits = _passed(run) if baseline.run == run.name else _is_whole  # or a blocked run would be its own standard
        found["baseline"] = _named(baseline.run, run, evidence, living, ("spec", "baseline", "run"), fits)
    elif baseline and baseline.selector:
        found["baseline"] = _selected(baseline.selector, run, evidence, living)
    if recorded and recorded.run:
        found["rescored"] = _named(recorded.run, run, evidence, living, ("spec", "target", "recorded", "run"))
    return inputs.model_copy(update=found)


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
        plan, ending = earlier.plan(), earlier.ending()
        if plan and not fits(plan, earlier):
            continue
        if plan is None or ending is None:
            raise UnresolvedError("EarlierRunUnfinished", path, f"run {name} has not finished")
        if ending.phase != "Completed":
            raise UnresolvedError("ReferenceNotReady", path, f"run {name} is {ending.phase}; name one that completed")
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
