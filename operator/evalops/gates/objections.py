"""What keeps a gate from passing, whatever its rules say."""

from collections.abc import Iterator, Sequence
from typing import Literal

from evalops.analysis.bounded import clip
from evalops.analysis.samples import View
from evalops.analysis.table import FAILED, PASSED, Table
from evalops.api.fields import name_of, refers_to
from evalops.api.gate import GateSpec, Requires
from evalops.api.gate_result import Pin
from evalops.api.plan import Ending, Plan
from evalops.api.run import EvalRunSpec
from evalops.api.verdict import Objection
from evalops.gates.facts import NO_RUN_MATCHES, Facts
from evalops.text import as_text, plural

CRITICAL_FAILURES = "CriticalFailures"
CRITICAL_UNKNOWN = "CriticalUnknown"
CRITICAL_EVALUATOR_IDLE = "CriticalEvaluatorIdle"
EARLIER_CRITICAL_FAILURE = "EarlierCriticalFailure"
REQUIREMENT_NOT_MET = "RequirementNotMet"
NOT_ACTIVE = "NotActive"
SELECTED_CASES = "SelectedCases"
CACHED_REPLIES = "CachedReplies"
CONTAMINATED = "Contaminated"
NO_BASELINE = "NoBaseline"
RUN_NOT_COMPLETED = "RunNotCompleted"


def _objection(reason: str, message: str, outcome: Literal["blocked", "error"] = "blocked") -> Objection:
    return Objection(reason=reason, outcome=outcome, message=clip(message, 400))


def _listed(items: Sequence[str]) -> str:
    return ", ".join(items[:3]) + (f" and {len(items) - 3} more" if len(items) > 3 else "")


def _critical(table: Table, attempts: Sequence[str]) -> Iterator[Objection]:
    outcomes = View(table).critical_outcomes
    failures = int((outcomes == FAILED).sum())
    if failures:
        yield _objection(CRITICAL_FAILURES, f"the run has {plural(failures, 'critical failure')}")
    if attempts:
        yield _objection(
            EARLIER_CRITICAL_FAILURE,
            f"an earlier attempt at the same plan had a critical failure ({_listed(attempts)}); "
            "fix the candidate, and declare the new one in spec.components",
        )
    grave = (name for name in table.deciders if table.evaluators[name].spec.severity == "critical")
    if idle := [name for name in grave if table.outcomes[name].count(0) == table.size]:
        message = f"critical evaluator {_listed(idle)} applies to no case; correct its select, or leave it out"
        yield _objection(CRITICAL_EVALUATOR_IDLE, message, "error")
    if unknown := int((outcomes > PASSED).sum()) - failures:
        message = f"{plural(unknown, 'critical result')} errored or missing, which could hide a critical failure"
        yield _objection(CRITICAL_UNKNOWN, message, "error")


def unmet_by_spec(requires: Requires, spec: EvalRunSpec, target: str | None) -> Iterator[str]:
    """`target` is the kind of target that the answers come from, if that is known."""
    if requires.target and target and target not in requires.target:
        yield f"the gate requires a {' or '.join(requires.target)} target, and the run's is {target}"
    if requires.baseline and requires.baseline != spec.baseline:
        yield f"the gate requires the baseline {as_text(requires.baseline.dump())}; set spec.baseline to that"


def _unmet(requires: Requires, table: Table) -> Iterator[str]:
    inputs = table.plan.inputs
    groups: list[tuple[str, list[str], Sequence[Pin]]] = [
        ("dataset", requires.datasets, [pin.model_copy(update={"digest": pin.definition}) for pin in inputs.datasets]),
        ("evaluator", requires.evaluators, inputs.evaluators),
    ]
    for kind, references, pins in groups:
        if lacking := [
            reference
            for reference in references
            if not any(refers_to(reference, pin.name, pin.version, pin.digest) for pin in pins)
        ]:
            yield f"the gate requires {kind} {_listed(lacking)}, which the run lacks; add it to spec.{kind}s"
    idle = [
        *(f"dataset {name}" for name, code in table.datasets.items() if code not in table.dataset),
        *(f"evaluator {name}" for name, column in table.outcomes.items() if column.count(0) == table.size),
    ]
    required = {f"{kind} {name_of(reference)}" for kind, references, _ in groups for reference in references}
    if empty := [what for what in idle if what in required]:
        yield f"the gate requires {_listed(empty)}, for which the run has no case; check case states and select"
    yield from unmet_by_spec(requires, table.plan.spec, table.plan.candidate.target.kind)
    if requires.repeats:
        sample = View(table).sample(table.in_datasets(list(map(name_of, requires.datasets)) or table.datasets))
        if (fewest := int(sample.trials.min(initial=requires.repeats))) < requires.repeats:
            yield f"the gate requires {requires.repeats} repeats, and a case has {plural(fewest, 'trial')}"


def _inactive(gate: GateSpec, plan: Plan) -> list[str]:
    stages = [
        ("the gate", gate.stage),
        *((f"dataset {dataset.name}", dataset.stage) for dataset in plan.inputs.datasets),
        *((f"evaluator {evaluator.name}", evaluator.spec.stage) for evaluator in plan.inputs.evaluators),
    ]
    return [f"{what} is {stage}" for what, stage in stages if stage not in ("active", "calibrated")]


def objections(gate: GateSpec, facts: Facts, ending: Ending | None) -> Iterator[Objection]:
    table, plan = facts.table, facts.table.plan
    if ending and ending.phase != "Completed":
        message = f"the run {'failed' if ending.phase == 'Failed' else 'was cancelled'}: {ending.message}"
        yield _objection(RUN_NOT_COMPLETED, message, "error")
    elif ending is None or table.missing:
        yield _objection(RUN_NOT_COMPLETED, f"the run lacks {plural(table.missing, 'result')}", "error")
    yield from _critical(table, ending.critical_attempts if ending else ())
    for message in _unmet(gate.requires, table):
        yield _objection(REQUIREMENT_NOT_MET, message)
    if inactive := _inactive(gate, plan):
        yield _objection(NOT_ACTIVE, f"{_listed(inactive)}; only what is active can pass")
    if plan.spec.select:
        yield _objection(SELECTED_CASES, "the run has only selected cases; run it without select, --where or --limit")
    if plan.candidate.cached:
        yield _objection(CACHED_REPLIES, "the run used cached replies; run it without the cache")
    if plan.contaminated:
        message = f"the target's prompt holds the answer to {_listed(plan.contaminated)}; take it out of the prompt"
        yield _objection(CONTAMINATED, message)
    if gate.requires.baseline and plan.spec.baseline and facts.baseline is None:
        yield _objection(NO_BASELINE, f"the gate requires a baseline, and {NO_RUN_MATCHES}", "error")
