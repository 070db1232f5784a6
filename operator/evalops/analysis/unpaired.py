"""The drop between two samples that have no case in common, such as two windows of production."""

import math

from evalops.analysis.intervals import Range
from evalops.analysis.metrics import LOWER_IS_BETTER, TOTALS, measure
from evalops.analysis.samples import Pair, Sample
from evalops.api.gate import Bound


def _reach(above: float, its_end: float, below: float, other_end: float) -> float:
    """Newcombe's square-and-add. It rises with `above` and its end, and falls with the others."""
    return above - below + math.hypot(max(its_end - above, 0), max(below - other_end, 0))


def unpaired_drop(metric: str, samples: Pair, bound: Bound = "point") -> Range:
    """Earlier minus now, or the rise where lower is better. An earlier total is scaled to this sample's size."""
    now, before = samples

    def level(sample: Sample, end: Bound) -> Range:
        scale = len(now.rows) / len(sample.rows) if metric in TOTALS else 1
        return measure(metric, sample, end).times(scale)

    minuend, subtrahend = (now, before) if metric in LOWER_IS_BETTER else (before, now)
    above, below = level(minuend, "point"), level(subtrahend, "point")
    if bound == "point":
        return above.less(below)
    upper, lower = level(minuend, "upper"), level(subtrahend, "lower")
    least = _reach(above.low, upper.low, below.high, lower.high)
    return Range(least, _reach(above.high, upper.high, below.low, lower.low)).defined()
