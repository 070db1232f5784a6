"""The earlier runs that a run builds on: its baseline, and the run whose answers it scores again."""

from collections.abc import Mapping

from evalops.api.base import Metadata
from evalops.api.plan import Inputs, PinnedRun, Plan
from evalops.api.run import EvalRun
from evalops.planning.resolve import UnresolvedError
from evalops.store.evidence import Evidence


def with_earlier_runs(run: EvalRun, inputs: Inputs, evidence: Evidence, living: Mapping[str, Metadata]) -> Inputs:
    """`living` holds the EvalRun objects by name. Each hides stored runs of its name, and has the say on labels."""
    baseline, recorded = run.spec.baseline, run.spec.target.recorded
    found: dict[str, PinnedRun | None] = {}
    if baseline and baseline.run:
        found["baseline"] = _named(baseline.run, run, evidence, living, ("spec", "baseline", "run"))
    elif baseline and baseline.selector:
        found["baseline"] = _selected(baseline.selector, run, evidence, living)
    if recorded and recorded.run:
        found["rescored"] = _named(recorded.run, run, evidence, living, ("spec", "target", "recorded", "run"))
    return inputs.model_copy(update=found)


def _pinned(plan: Plan) -> PinnedRun:
    return PinnedRun(name=plan.run.name, uid=plan.run.uid, digest=plan.digest)


def _named(
    name: str, run: EvalRun, evidence: Evidence, living: Mapping[str, Metadata], path: tuple[str, ...]
) -> PinnedRun:
    uids = [living[name].uid] if name in living and name != run.name else evidence.run_uids(name)
    uid = next((uid for uid in uids if uid != run.metadata.uid), None)
    if uid is None:
        raise UnresolvedError("ReferenceMissing", path, f"there is no run named {name}; run it first")
    plan, ending = evidence.run(uid).plan(), evidence.run(uid).ending()
    if plan is None or ending is None:
        raise UnresolvedError("EarlierRunUnfinished", path, f"run {name} has not finished")
    if ending.phase != "Completed":
        raise UnresolvedError("ReferenceNotReady", path, f"run {name} is {ending.phase}; name one that completed")
    return _pinned(plan)


def _selected(
    selector: Mapping[str, str], run: EvalRun, evidence: Evidence, living: Mapping[str, Metadata]
) -> PinnedRun | None:
    labels = {metadata.uid: metadata.labels for metadata in living.values()}
    for uid in evidence.run_uids():
        plan = evidence.run(uid).plan()
        if plan is None or not selector.items() <= labels.get(uid, plan.run.labels).items():
            continue
        conclusion = evidence.run(uid).conclusion()
        if conclusion is None or conclusion.ending.phase != "Completed" or plan.spec.select or plan.candidate.cached:
            continue
        passed = {verdict.gate for verdict in conclusion.verdicts if verdict.outcome == "passed"}
        if passed.issuperset(run.spec.gate_names() or plan.spec.gate_names()):
            return _pinned(plan)
    return None
