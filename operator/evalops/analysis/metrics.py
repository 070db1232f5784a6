"""Each metric as the range that it can take, over every value that the unknowns could have had."""

import math
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalops.analysis.intervals import POSITIVE, UNIT, Floats, Range, mean_lower, rate_lower, rate_upper, tango_upper
from evalops.analysis.samples import Limits, Pair, Sample, limits_of
from evalops.analysis.table import PERCENTILES, Rows, floats
from evalops.api.gate import RATES, Bound
from evalops.errors import MeasurementError
from evalops.text import plural

TOTALS = ("failures", "criticalFailures", "cost")
LOWER_IS_BETTER = (*PERCENTILES, *TOTALS, "costPerPass", "regressions")
UNJUDGED = (*PERCENTILES, "cost")  # no evaluator has a say in these


def trials_needed(metric: str) -> int | None:
    """K for pass@K and pass^K, 1 for passRate, and None for what is no rate."""
    if not re.fullmatch(RATES, metric):
        return None
    return 1 if metric == "passRate" else int(metric[5:])


class Values(NamedTuple):
    """A metric's value for each case."""

    low: Floats
    high: Floats
    span: Range
    binary: bool = False  # by design, whatever the results are

    @property
    def limits(self) -> Limits:
        return Limits(self.low, self.high)


def percentile(values: Floats, percent: int) -> float:
    """By nearest rank, which is always a value that occurred."""
    rank = -(-len(values) * percent // 100) - 1
    return float(np.partition(values, rank)[rank])


def _all_of(drawn: int, among: NDArray[Any], trials: Rows) -> Floats:
    """C(among, drawn) / C(trials, drawn)."""
    chance: Floats = among / trials
    for taken in range(1, drawn):
        chance *= np.maximum(among - taken, 0) / (trials - taken)
    return chance


def _rates(metric: str, drawn: int, sample: Sample) -> Values:
    trials = sample.trials
    if drawn > (fewest := int(sample.trials.min())):
        raise MeasurementError(f"{metric} needs {drawn} trials of each case, and one has {fewest}; raise repeats")
    passes = sample.totals(sample.passes())
    if "@" in metric:
        rates = passes.each(lambda end: 1 - _all_of(drawn, trials - end, trials))
    else:
        rates = passes.each(lambda end: _all_of(drawn, end, trials))
    return Values(*rates, UNIT, binary=int(sample.trials.max()) == drawn)


def _amounts(metric: str, sample: Sample) -> Limits:
    """For each row."""
    table = sample.view.table
    if metric in UNJUDGED:
        return limits_of(floats(table.cost if metric == "cost" else table.latency)[sample.rows], POSITIVE)
    return sample.failures(critical=metric == "criticalFailures")


def case_values(metric: str, sample: Sample) -> Values:
    if drawn := trials_needed(metric):
        return _rates(metric, drawn, sample)
    if metric not in TOTALS:
        return Values(*sample.means(sample.reported(metric)), sample.view.span(metric))
    low, high = sample.totals(_amounts(metric, sample)).each(lambda end: np.asarray(end, np.float64))
    most = math.inf if metric == "cost" else float(sample.trials.max())
    return Values(low, high, Range(0.0, most), binary=most == 1)


def _sums(limits: Limits) -> Range:
    return Range(float(limits.low.sum()), float(limits.high.sum()))


def passes_in(sample: Sample) -> Range:
    return _sums(sample.passes())


def measure(metric: str, sample: Sample, bound: Bound = "point") -> Range:
    """Of a sample that has a case."""
    if metric in PERCENTILES:
        return Range(*(percentile(end, PERCENTILES[metric]) for end in _amounts(metric, sample)))
    if metric == "costPerPass":
        cost, passes = measure("cost", sample), passes_in(sample)
        return Range(
            cost.low / passes.high if passes.high else math.inf, cost.high / passes.low if passes.low else math.inf
        )
    low, high, span, binary = case_values(metric, sample)
    scale = sample.cases if metric in TOTALS else 1
    if bound == "point":
        return _point(Limits(low, high), total=metric in TOTALS)
    if not (binary or trials_needed(metric)):
        return (mean_lower(low, high, span) if bound == "lower" else -mean_lower(-high, -low, -span)).times(scale)
    end = rate_lower if bound == "lower" else rate_upper
    return Range(end(low), end(high)).times(scale)


def _point(limits: Limits, *, total: bool) -> Range:
    sums, cases = _sums(limits), len(limits.low)
    return sums if total else Range(sums.low / cases, sums.high / cases)


def differences(metric: str, paired: Pair) -> Values:
    """For each case, how much worse it is now."""
    now, before = case_values(metric, paired.now), case_values(metric, paired.before)
    binary = now.binary and before.binary
    reach = now.span.high - now.span.low
    if metric not in TOTALS:
        return Values(*before.limits.less(now.limits), Range(-reach, reach), binary)
    # Fewer trials must not pass for fewer failures or a lower cost.
    scale = paired.now.trials / paired.before.trials
    return Values(*now.limits.less(before.limits.each(lambda end: end * scale)), Range(-reach, reach), binary)


def upper_end(worse: Values) -> Range:
    """The unfavourable end of the interval for the mean of paired differences."""
    if not worse.binary:
        return -mean_lower(-worse.high, -worse.low, -worse.span)
    ends = (worse.low, worse.high)
    return Range(*(tango_upper(int((end > 0.5).sum()), int((end < -0.5).sum()), len(end)) for end in ends))


def drop(metric: str, paired: Pair, bound: Bound = "point") -> Range:
    """Baseline minus candidate, or the rise where lower is better."""
    if metric in PERCENTILES or metric == "costPerPass":
        return measure(metric, paired.now).less(measure(metric, paired.before))
    worse = differences(metric, paired)
    if bound == "point":
        return _point(worse.limits, total=metric in TOTALS)
    return upper_end(worse).times(paired.now.cases if metric in TOTALS else 1)


def regressed(paired: Pair) -> Limits:
    """For each case, whether it passed every baseline trial and fails one now."""
    now, before = (sample.totals(sample.failures()) for sample in paired)
    return Limits((before.high == 0) & (now.low > 0), (before.low == 0) & (now.high > 0))


def regressions(paired: Pair) -> Range:
    return _sums(regressed(paired))


def unknowns(metric: str, sample: Sample) -> str | None:
    """What keeps the metric from being exact, in words."""
    if metric in UNJUDGED or metric == "costPerPass":
        part = "cost" if metric == "costPerPass" else metric
        if count := _differing(_amounts(part, sample)):
            cause = "cost (no usage, or no price in the Provider)" if part == "cost" else "latency"
            return f"{plural(count, 'result')} with no {cause}"
        if metric in UNJUDGED:
            return None
    if trials_needed(metric) or metric in LOWER_IS_BETTER:
        count = _differing(sample.failures(critical=metric == "criticalFailures"))
        return f"{plural(count, 'result')} errored or missing" if count else None
    count = _differing(sample.reported(metric))
    wanted = "score from 0 to 1" if metric == "score" else f"value for {metric}"
    return f"{plural(count, 'result')} with no {wanted}" if count else None


def _differing(limits: Limits) -> int:
    return int((limits.low != limits.high).sum())
