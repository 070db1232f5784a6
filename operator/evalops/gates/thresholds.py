"""One rule's thresholds against one slice of cases."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum

from evalops.analysis import metrics
from evalops.analysis.intervals import Range
from evalops.analysis.samples import Pair, Sample, pair
from evalops.analysis.unpaired import unpaired_drop
from evalops.api.gate import Rule
from evalops.errors import MeasurementError
from evalops.text import plural

TOLERANCE = 1e-9


class Standing(IntEnum):
    FAILS = 0  # whatever the unknowns are
    OPEN = 1
    HOLDS = 2  # whatever the unknowns are


@dataclass(frozen=True)
class Test:
    standing: Standing
    message: str
    margin: float = -math.inf  # by how much it holds, with the unknowns at their worst
    figures: dict[str, float] = field(default_factory=dict)


def number(value: float, digits: int = 4) -> str:
    if math.isinf(value):
        return "infinite" if value > 0 else "-infinite"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"


def _against(subject: str, tested: Range, name: str, threshold: float, unknown: str | None) -> Test:
    margins = Range(tested.low - threshold, tested.high - threshold)
    worst, best = margins if name == "min" else -margins
    # NaN satisfies neither comparison, and so stays open.
    standing = Standing.HOLDS if worst >= -TOLERANCE else Standing.FAILS if best < -TOLERANCE else Standing.OPEN
    # A figure that misses its threshold must not be rounded onto it.
    close = standing != Standing.HOLDS and number(threshold) in map(number, tested)
    low, high = (number(end, 10 if close else 4) for end in tested)
    if low == high:
        figure = low
    elif math.isinf(tested.high):
        figure = "unknown" if math.isinf(tested.low) else f"{low} or more"
    else:
        figure = f"{high} or less" if math.isinf(tested.low) else f"{low} to {high}"
    relation = {
        Standing.HOLDS: "meets",
        Standing.OPEN: "may or may not meet",
        Standing.FAILS: "is below" if name == "min" else "is above",
    }[standing]
    cause = f" ({unknown})" if unknown and (low != high or math.isinf(tested.high)) else ""
    return Test(standing, f"{subject} is {figure}, which {relation} {name} {number(threshold, 10)}{cause}", worst)


def _unknowns(metric: str, now: Sample, before: Sample | None) -> str | None:
    earlier = metrics.unknowns(metric, before) if before else None
    return (
        ", and ".join(filter(None, [metrics.unknowns(metric, now), earlier and f"in the baseline {earlier}"])) or None
    )


def _levels(rule: Rule, sample: Sample, paired: Pair | None) -> Iterator[Test]:
    """`min` and `max`."""
    if rule.metric == "regressions" and paired:
        point, unknown = metrics.regressions(paired), _unknowns(rule.metric, *paired)
    else:
        point = metrics.measure(rule.metric, sample)
        unknown = None if point.low == point.high else _unknowns(rule.metric, sample, None)
    if rule.metric == "costPerPass" and not metrics.passes_in(sample).low:
        unknown = ", and ".join(filter(None, ["no result passed", unknown]))
        if rule.min is not None:
            yield Test(Standing.OPEN, "costPerPass has no value, since no result passed")
    tested, subject = point, rule.metric
    if rule.bound != "point":
        tested, subject = metrics.measure(rule.metric, sample, rule.bound), f"the {rule.bound} 95% bound of {subject}"
    for name, threshold, worst in (("min", rule.min, 0), ("max", rule.max, 1)):
        if threshold is not None:
            test = _against(subject, tested, name, threshold, unknown)
            test.figures.update(value=point[worst], **({} if tested is point else {"bound": tested[worst]}))
            yield test


def _drop(rule: Rule, limit: float, paired: Pair) -> Test:
    rises = rule.metric in metrics.LOWER_IS_BETTER
    drop = unpaired_drop if rule.unpaired else metrics.drop
    tested = point = drop(rule.metric, paired)
    subject = f"the {'rise' if rises else 'drop'} in {rule.metric} from {paired.before.view.table.plan.run.name}"
    if rule.bound != "point":
        tested, subject = drop(rule.metric, paired, rule.bound), f"the unfavourable 95% bound of {subject}"
    unknown = None if point.low == point.high else _unknowns(rule.metric, *paired)
    test = _against(subject, tested, "maxDrop", limit, unknown)
    value = metrics.measure(rule.metric, paired.now)[rises]
    test.figures.update(value=value, drop=point.high, **({} if tested is point else {"bound": tested.high}))
    return test


def _require_cases(rule: Rule, cases: int, noun: str) -> None:
    if cases < rule.min_cases:
        raise MeasurementError(f"it has {plural(cases, noun)} and needs {rule.min_cases:,} (minCases)")


def run_tests(rule: Rule, sample: Sample, baseline: Sample | None) -> tuple[list[Test], int]:
    """Each threshold's test, worst first, and the number of cases measured."""
    paired = (Pair(sample, baseline) if rule.unpaired else pair(sample, baseline)) if baseline else None
    cases = paired.now.cases if paired else sample.cases
    try:
        _require_cases(rule, cases, "paired case" if paired and not rule.unpaired else "case")
        if baseline and rule.unpaired:
            _require_cases(rule, baseline.cases, "baseline case")
        tests = [] if rule.min is None and rule.max is None else list(_levels(rule, sample, paired))
        if rule.max_drop is not None and paired:
            tests.append(_drop(rule, rule.max_drop, paired))
    except MeasurementError as error:
        tests = [Test(Standing.OPEN, str(error))]
    return sorted(tests, key=lambda test: (test.standing, test.margin)), cases
