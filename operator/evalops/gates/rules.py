"""One rule against a run: which cases it sees, and what their tests add up to."""

import math
from collections.abc import Callable
from typing import NamedTuple

from evalops.analysis.bounded import clip
from evalops.analysis.samples import Sample, View
from evalops.analysis.table import Mask, Table
from evalops.api.fields import name_of
from evalops.api.gate import Requires, Rule
from evalops.api.verdict import Finding, RuleOutcome, RuleResult
from evalops.errors import MeasurementError
from evalops.gates.doubts import doubt_of
from evalops.gates.facts import NO_RUN_MATCHES, Facts, evaluators_seen
from evalops.gates.thresholds import Standing, Test, run_tests
from evalops.text import plural, quote

SLICES_SHOWN = 10
MESSAGE_SIZE = 400

_RESCORE = "rescore the baseline's answers with this run's datasets and evaluators, and compare with that run"


class _Slice(NamedTuple):
    name: str
    tests: list[Test]  # worst first
    cases: int

    @property
    def standings(self) -> set[Standing]:
        return {test.standing for test in self.tests}

    @property
    def figures(self) -> dict[str, float]:
        figures = {name: figure for test in reversed(self.tests) for name, figure in test.figures.items()}
        return {"cases": self.cases, **{name: figure for name, figure in figures.items() if math.isfinite(figure)}}


def _outcome(rule: Rule, standings: set[Standing]) -> RuleOutcome:
    if standings == {Standing.HOLDS}:
        return "passed"
    if rule.action == "warn":
        return "warning"
    if Standing.FAILS in standings and rule.action == "block":
        return "blocked"
    return "approvalRequired" if Standing.FAILS in standings and Standing.OPEN not in standings else "error"


def _visible(rule: Rule, requires: Requires, view: View) -> Mask:
    table = view.table
    rows = table.in_datasets(list(map(name_of, requires.datasets)) or table.datasets)
    return rows & view.applies if rule.evaluator else rows


def _narrowed(rule: Rule, view: View, visible: Mask) -> Sample:
    return view.sample(view.table.filters[rule.where].narrow(visible) if rule.where else visible)


def _digests(rule: Rule, requires: Requires, table: Table) -> dict[str, str]:
    return {each.name: each.digest for each in evaluators_seen(rule, requires, table.evaluators.values())}


def _baseline(rule: Rule, requires: Requires, candidate: Sample, baseline: Table | None) -> Sample:
    """The baseline's side of the comparison. `candidate` is all that the rule could see, before its `where`."""
    table = candidate.view.table
    if baseline is None and table.plan.spec.baseline and (gap := table.plan.spec.baseline.earlier):
        raise MeasurementError(
            f"no run has judged the same window at least {gap} earlier, without overlapping this one"
        )
    if baseline is None:
        raise MeasurementError(
            NO_RUN_MATCHES
            if table.plan.spec.baseline
            else "the run has no baseline; set spec.baseline to an earlier run, or to a rescoring of one"
        )
    name = baseline.plan.run.name
    if differing := _digests(rule, requires, table).items() ^ _digests(rule, requires, baseline).items():
        raise MeasurementError(f"evaluator {min(differing)[0]} is not the same in baseline {name}; {_RESCORE}")
    view = View(baseline, candidate.view.evaluators)
    visible = _visible(rule, requires, view)
    try:
        found, _ = candidate.find(narrowed := _narrowed(rule, view, visible))
    except MeasurementError as error:
        raise MeasurementError(f"in baseline {name}, {error}") from None
    if rule.unpaired:
        if shared := int(found.sum()):  # they would pull the difference towards zero
            advice = "compare windows that do not overlap, or remove unpaired"
            raise MeasurementError(f"baseline {name} has {plural(shared, 'case')} of this run; {advice}")
        return narrowed
    if lacking := int((~found).sum()):
        has_window = any(dataset.window for dataset in table.plan.inputs.datasets)
        advice = "to compare windows of traces, set the rule's unpaired to true" if has_window else _RESCORE
        raise MeasurementError(f"the run lacks {plural(lacking, 'case')} of baseline {name}; {advice}")
    # The candidate's own fields choose and slice the pairs, so a relabelled case is still compared with itself.
    return view.sample(visible)


def _counterparts(rule: Rule, baseline: Sample | None) -> Callable[[str], Sample | None]:
    """What each slice is compared with. Pairing finds its own cases; without it the baseline is sliced too."""
    if not (baseline and rule.unpaired and rule.by):
        return lambda _: baseline
    table = baseline.view.table
    parts = dict(table.slicers[rule.by].split(baseline.rows, table.size))
    return lambda name: Sample(baseline.view, parts.get(name, baseline.rows[:0]))


def _slices(rule: Rule, requires: Requires, facts: Facts) -> tuple[list[_Slice], int]:
    """Worst first, and the number of cases that the baseline lacks."""
    table = facts.table
    view = View(table, list(_digests(rule, requires, table)))
    if rule.evaluator and not view.evaluators:
        raise MeasurementError(f"the run lacks evaluator {rule.evaluator}; add it to spec.evaluators")
    visible = _visible(rule, requires, view)
    sample = _narrowed(rule, view, visible)
    if not sample.cases:
        raise MeasurementError("it sees no case; check its where and evaluator, and the gate's requires")
    baseline, unpaired = None, 0
    if rule.needs_baseline:
        baseline = _baseline(rule, requires, view.sample(visible) if rule.where else sample, facts.baseline)
        unpaired = 0 if rule.unpaired else int((~baseline.find(sample)[0]).sum())
    if rule.by is None:
        return [_Slice("", *run_tests(rule, sample, baseline))], unpaired
    parts = table.slicers[rule.by].split(sample.rows, table.size)
    before = _counterparts(rule, baseline)
    slices = [_Slice(name, *run_tests(rule, Sample(view, rows), before(name))) for name, rows in parts]
    return sorted(slices, key=lambda part: (part.tests[0].standing, part.tests[0].margin, part.name)), unpaired


def _message(rule: Rule, slices: list[_Slice], unpaired: int) -> str:
    worst = slices[0]
    message = worst.tests[0].message
    if rule.by:
        short = sum(part.standings != {Standing.HOLDS} for part in slices)
        count = f"{short:,} of {len(slices):,} do not hold" if short else f"the worst of {len(slices):,}"
        message = f"for {clip(rule.by, 40)} {clip(quote(worst.name), 80)} ({count}), {message}"
    return f"{message}; {plural(unpaired, 'new case')} unpaired" if unpaired else message


def judge(rule: Rule, requires: Requires, facts: Facts) -> RuleResult:
    try:
        slices, unpaired = _slices(rule, requires, facts)
    except MeasurementError as error:
        outcome = _outcome(rule, {Standing.OPEN})
        return RuleResult(name=rule.name, outcome=outcome, message=clip(str(error), MESSAGE_SIZE))
    standings = {standing for part in slices for standing in part.standings}
    outcome, message = _outcome(rule, standings), _message(rule, slices, unpaired)
    if outcome == "error" and Standing.FAILS in standings:
        part, test = next((part, test) for part in slices for test in part.tests if test.standing == Standing.OPEN)
        message = f"{f'for {clip(quote(part.name), 80)}, ' if rule.by else ''}{test.message}; also, {message}"
    if doubt := doubt_of(rule, requires, facts):
        message = f"{doubt}; by its word, {message}"
        if outcome == "passed" and rule.action != "warn":
            outcome = "approvalRequired"
    shown = [
        Finding.model_validate({"name": clip(part.name, 80), "outcome": _outcome(rule, part.standings), **part.figures})
        for part in (slices[:SLICES_SHOWN] if rule.by else ())
    ]
    return RuleResult.model_validate(
        {
            "name": rule.name,
            "outcome": outcome,
            "message": clip(message, MESSAGE_SIZE),
            "slices": shown or None,
            "incomplete": (outcome == "blocked" and Standing.OPEN in standings) or None,
            **slices[0].figures,
        }
    )
