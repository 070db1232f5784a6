"""The intervals of rules, and the pass rates of slices against the baseline's."""

import math
from typing import Any

from evalops.analysis.bounded import clip
from evalops.analysis.intervals import rate_lower, rate_upper
from evalops.analysis.metrics import TOTALS, Values, case_values, differences, measure, upper_end
from evalops.analysis.samples import Sample, View, pair
from evalops.analysis.table import Mask, Rows
from evalops.api.fields import name_of
from evalops.api.gate import Requires, Rule
from evalops.api.verdict import RuleResult
from evalops.errors import MeasurementError
from evalops.gates.facts import evaluators_seen
from evalops.reports.survey import Survey

SLICES_SHOWN = 12
_WITHOUT_INTERVAL = ("regressions", "latencyP50", "latencyP95", "costPerPass")


def rule_interval(survey: Survey, rule: Rule, requires: Requires, result: RuleResult) -> dict[str, Any] | None:
    """The 95% interval round the figure that the rule tested, wide enough for any value of the unknowns."""
    if result.value is None or rule.metric in _WITHOUT_INTERVAL:
        return None
    if (sample := _measured(survey, rule, requires, result)) is None:
        return None
    paired, pinned = None, survey.run.plan.inputs.baseline
    if rule.unpaired:
        return None
    if rule.needs_baseline:
        if not (survey.earlier and pinned and pinned.uid == survey.earlier.plan.run.uid):
            return None
        before = View(survey.earlier, sample.view.evaluators)
        paired = pair(sample, before.sample(_seen(rule, requires, before)))
    if (paired.now if paired else sample).cases != result.cases:  # the rule chose its cases by text that is withheld
        return None
    if paired is None or rule.min is not None or rule.max is not None:
        return _finite("value", measure(rule.metric, sample, "lower").low, measure(rule.metric, sample, "upper").high)
    worse = differences(rule.metric, paired)
    better = Values(-worse.high, -worse.low, -worse.span, worse.binary)
    scale = paired.now.cases if rule.metric in TOTALS else 1
    return _finite("drop", -upper_end(better).high * scale, upper_end(worse).high * scale)


def _measured(survey: Survey, rule: Rule, requires: Requires, result: RuleResult) -> Sample | None:
    """The results that the rule's figures are of: under `by`, those of its worst slice."""
    table = survey.table
    view = View(table, [each.name for each in evaluators_seen(rule, requires, table.evaluators.values())])
    kept = _seen(rule, requires, view)
    try:
        sample = view.sample(table.filters[rule.where].narrow(kept) if rule.where else kept)
    except MeasurementError:
        return None
    if rule.by is None:
        return sample
    worst = result.slices[0].name if result.slices else None
    parts = table.slicers[rule.by].split(sample.rows, table.size)
    return next((Sample(view, rows) for name, rows in parts if clip(name, 80) == worst), None)


def _seen(rule: Rule, requires: Requires, view: View) -> Mask:
    rows = view.table.in_datasets(list(map(name_of, requires.datasets)) or view.table.datasets)
    return rows & view.applies if rule.evaluator else rows


def _finite(of: str, low: float, high: float) -> dict[str, Any] | None:
    return {"of": of, "low": low, "high": high} if math.isfinite(high - low) else None


def slice_charts(survey: Survey) -> list[dict[str, Any]]:
    """For each field in which cases differ, the slices that fell furthest, and then the weakest."""
    charts = []
    for by in survey.fields:
        parts = [(_rates(survey, rows), name, rows) for name, rows in survey.slices(by)]
        if len(parts) > 1:
            parts.sort(key=lambda part: (min(part[0].get("change", 0), 0), part[0]["passRate"], part[1]))
            shown = [{"name": name, **rates, **_interval(survey, rows)} for rates, name, rows in parts[:SLICES_SHOWN]]
            charts.append({"by": by, "count": len(parts), "slices": shown})
    return charts


def _rates(survey: Survey, rows: Rows) -> dict[str, float]:
    passed = int(survey.passed[rows].sum())
    rates = {"results": len(rows), "passed": passed, "passRate": passed / len(rows)}
    if len(paired := rows[survey.counterpart[rows] >= 0]):
        before = round(float(survey.rate_before[paired].mean(dtype="f8")), 6)
        rates |= {"baselinePassRate": before, "change": round(float(survey.passed[paired].mean()) - before, 5) + 0.0}
    return rates


def _interval(survey: Survey, rows: Rows) -> dict[str, float]:
    rates = case_values("passRate", Sample(survey.view, rows)).low
    return {"low": rate_lower(rates), "high": rate_upper(rates)}
