"""Which runs retention may expire. Whatever is in doubt is kept."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from evalops.api.base import Metadata, moment
from evalops.api.fields import seconds
from evalops.api.judge import CalibrationStatus
from evalops.api.plan import Inputs, Plan
from evalops.api.run import EvalRun
from evalops.lifecycle.calibration import Attempt
from evalops.planning.earlier import with_earlier_runs
from evalops.planning.resolve import UnresolvedError
from evalops.store.evidence import Evidence
from evalops.store.expiry import EXPIRED


def expirable(evidence: Evidence, before: float, runs: list[EvalRun], templates: list[EvalRun]) -> set[str]:
    """The runs that ended before a moment and that nothing needs, given the living runs and tasks. It blocks."""
    living = {run.name: run.metadata for run in runs}
    alive = {metadata.uid for metadata in living.values()}
    # A monitor looks this far back for its baseline.
    baselines = (run.spec.baseline for run in (*runs, *templates))
    before -= max((seconds(each.earlier) for each in baselines if each and each.earlier), default=0)
    old: dict[str, Plan] = {}
    kept: list[Plan] = []
    asked = [*runs, *templates]
    for uid in evidence.run_uids():
        run = evidence.run(uid)
        if (plan := run.plan()) is None:
            continue
        # A pipeline has no object between its runs, and its next one will look for a baseline as this one did.
        if (baseline := plan.spec.baseline) and (baseline.selector or baseline.run == plan.run.name):
            asked.append(EvalRun.model_construct(metadata=plan.run, spec=plan.spec))
        if run.has(EXPIRED) and not run.has("conclusion.json"):
            continue
        ending = run.ending()
        if uid not in alive and ending and ending.at and moment(ending.at) < before:
            old[uid] = plan
        else:
            kept.append(plan)
    needed = {
        *(uid for plan in kept for uid in _built_on(plan)),
        *_next_choices(evidence, asked, living),
        *_calibrating(evidence),
        *(name.rpartition("_")[2] for name in _names(evidence, "attempts") if "/critical/" in name),
    }
    return old.keys() - _with_sources(needed, old)


def _names(evidence: Evidence, folder: str) -> Collection[str]:
    return evidence.store.walk(f"{evidence.path}/{folder}")


def _built_on(plan: Plan) -> Iterator[str]:
    yield from (pinned.uid for pinned in (plan.inputs.baseline, plan.inputs.rescored) if pinned)
    yield from (each.calibration.run_uid for each in plan.inputs.evaluators if each.calibration)


def _next_choices(evidence: Evidence, runs: Iterable[EvalRun], living: Mapping[str, Metadata]) -> Iterator[str]:
    """What a new run of each of these specs would take as its baseline, or score again."""
    nothing = Inputs(datasets=[], evaluators=[], gates=[], providers=[])
    distinct = {}
    for run in runs:
        baseline, recorded = run.spec.baseline, run.spec.target.recorded
        baseline = None if baseline and baseline.earlier else baseline
        source = recorded and recorded.run
        is_own_baseline = bool(baseline and baseline.run == run.name)
        metadata = run.metadata.model_copy(update={"uid": ""})
        # Apart, so that one which is missing does not hide the other.
        for part, change in (
            (baseline, {"target": run.spec.target.model_copy(update={"recorded": None})}),
            (source, {"baseline": None}),
        ):
            if part:
                key = (repr(part), is_own_baseline, source == run.name, *run.spec.gate_names())
                distinct[key] = run.model_copy(
                    update={"metadata": metadata, "spec": run.spec.model_copy(update=change)}
                )
    for run in distinct.values():
        with suppress(UnresolvedError):
            inputs = with_earlier_runs(run, nothing, evidence, living)
            yield from (pinned.uid for pinned in (inputs.baseline, inputs.rescored) if pinned)


def _calibrating(evidence: Evidence) -> Iterator[str]:
    """The runs of each judge's latest record and latest attempt."""
    latest = {name.rpartition("/")[0]: f"calibrations/{name}" for name in _names(evidence, "calibrations")}
    for folder, name in latest.items():
        if folder.endswith("/records") and (record := evidence.load(name, CalibrationStatus)):
            yield record.run_uid
        elif folder.endswith("/attempts") and (attempt := evidence.load(name, Attempt)):
            yield attempt.uid


def _with_sources(needed: set[str], plans: Mapping[str, Plan]) -> set[str]:
    """Not their baselines too: each run's is the one before, so that chain would keep everything."""
    while more := {source.uid for uid in needed & plans.keys() if (source := plans[uid].inputs.rescored)} - needed:
        needed = needed | more
    return needed
