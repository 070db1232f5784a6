"""For `evalops validate`: what a run can never meet or measure under a gate, found before it is paid for."""

import math
from collections.abc import Iterator, Sequence

from evalops.analysis.intervals import Z, wilson_lower
from evalops.analysis.metrics import trials_needed
from evalops.analysis.table import is_reported
from evalops.api.fields import name_of
from evalops.api.gate import GateSpec, Requires, Rule
from evalops.api.plan import PinnedEvaluator
from evalops.api.problems import Problem
from evalops.api.run import EvalRunSpec
from evalops.errors import MeasurementError
from evalops.gates.facts import evaluators_seen
from evalops.gates.objections import unmet_by_spec
from evalops.gates.thresholds import TOLERANCE, number
from evalops.text import plural


def review(gate: GateSpec, run: EvalRunSpec, evaluators: Sequence[PinnedEvaluator], cases: int) -> list[Problem]:
    """Each problem's path is within the Gate. `cases` counts the distinct cases that the gate's rules can see."""
    # Recorded answers bring their own trials.
    trials = None if run.target.recorded else run.repeats
    problems = [Problem(("spec", "requires"), message) for message in _unmet(gate.requires, run, trials)]
    for place, rule in enumerate(gate.rules):
        messages = [*_unmeasurable(rule, gate.requires, run, evaluators, trials), *_unreachable(rule, cases)]
        problems += [Problem(("spec", "rules", place), f"rule {rule.name} {message}") for message in messages]
    return problems


def _unmet(requires: Requires, run: EvalRunSpec, trials: int | None) -> Iterator[str]:
    groups = (("dataset", requires.datasets, run.datasets), ("evaluator", requires.evaluators, run.evaluators))
    for kind, required, given in groups:
        for name in sorted(set(map(name_of, required)) - set(map(name_of, given))):
            yield f"the gate requires {kind} {name}; add it to the run's spec.{kind}s"
    rescoring = run.target.recorded and run.target.recorded.run
    yield from unmet_by_spec(requires, run, None if rescoring else run.target.kind)
    if requires.repeats and trials and trials < requires.repeats:
        yield f"the gate requires {requires.repeats} repeats, and the run has {trials}"


def _unmeasurable(
    rule: Rule, requires: Requires, run: EvalRunSpec, evaluators: Sequence[PinnedEvaluator], trials: int | None
) -> Iterator[str]:
    try:
        seen = evaluators_seen(rule, requires, evaluators)
    except MeasurementError as error:
        yield f"cannot be measured: {error}"
    else:
        if not seen and rule.evaluator:
            yield f"names evaluator {rule.evaluator}, which the run lacks; add it to spec.evaluators"
        elif is_reported(rule.metric) and seen[0].spec.kind == "checks":
            yield f"measures {rule.metric}, and checks report no metric of their own; check its spelling"
    if trials and (drawn := trials_needed(rule.metric)) and drawn > trials:
        yield f"needs {drawn} trials of each case, and the run has {trials}; raise repeats"
    if rule.needs_baseline and run.baseline is None:
        yield "compares with a baseline, and the run has none; set spec.baseline"


def _unreachable(rule: Rule, cases: int) -> Iterator[str]:
    has = f"the run has {plural(cases, 'case')}"
    if cases < rule.min_cases:
        yield f"needs {plural(rule.min_cases, 'case')} (minCases), and {has}"
    threshold = rule.min if rule.bound == "lower" else rule.max
    if rule.bound == "point" or threshold is None or not cases:
        return
    never = f"can never be met: the {rule.bound} 95% bound does not reach {number(threshold, 10)}"
    if trials_needed(rule.metric):
        wanted = threshold if rule.bound == "lower" else 1 - threshold
        if wanted >= 1:
            yield f"{never} with any number of cases; remove bound, or ease the threshold"
        elif wilson_lower(1, cases) < wanted - TOLERANCE:
            yield f"{never} with fewer than {math.ceil(Z * Z * wanted / (1 - wanted)):,} cases, and {has}"
    elif rule.metric in ("failures", "criticalFailures") and rule.bound == "upper":
        if cases * (1 - wilson_lower(1, cases)) > threshold + TOLERANCE:
            yield f"{never} even with no failure; remove bound"
    elif cases < 2 and threshold != (0 if rule.bound == "lower" else 1):
        yield f"needs at least 2 cases for an interval, and {has}"
