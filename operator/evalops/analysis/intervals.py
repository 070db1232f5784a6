"""Two-sided 95% intervals, as docs/statistics.md derives them. SciPy is imported only for Student's t."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

Z = 1.959963984540054
_STEPS = 2**44


class Range(NamedTuple):
    low: float
    high: float

    def __neg__(self) -> "Range":
        return Range(-self.high, -self.low)

    def less(self, other: "Range") -> "Range":
        return Range(self.low - other.high, self.high - other.low).defined()

    def defined(self) -> "Range":
        """Infinity less infinity could be anything."""
        return Range(-math.inf if math.isnan(self.low) else self.low, math.inf if math.isnan(self.high) else self.high)

    def times(self, factor: float) -> "Range":
        return Range(self.low * factor, self.high * factor)


UNIT = Range(0.0, 1.0)
POSITIVE = Range(0.0, math.inf)
ANY = Range(-math.inf, math.inf)


def _first(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Where a condition that is false at `low` turns true for good."""
    step = (high - low) / _STEPS
    return low + step * bisect_left(range(_STEPS), True, key=lambda n: holds(low + step * n))


def wilson_lower(rate: float, cases: int, variance: float | None = None) -> float:
    """`variance` is that of the cases' own rates. It is rate * (1 - rate) if each case has one trial."""
    weight = Z * Z / cases
    spread = rate * (1 - rate) if variance is None else variance
    return max(0.0, (rate + weight / 2 - math.sqrt(weight * spread + weight * weight / 4)) / (1 + weight))


def rate_lower(rates: Floats) -> float:
    """The lower end for the mean of the cases' rates. It never rises when one of them falls."""
    return _lower_end(float(rates.mean()), len(rates), float(rates.var()))


def rate_upper(rates: Floats) -> float:
    return 1 - _lower_end(1 - float(rates.mean()), len(rates), float(rates.var()))


def _lower_end(rate: float, cases: int, variance: float) -> float:
    # Any closer to the rate, a failure could narrow the interval by more than it lowers the rate.
    return max(wilson_lower(rate, cases), min(wilson_lower(rate, cases, variance), rate - Z * Z / cases / 2))


@lru_cache(maxsize=4096)  # small slices have the same counts again and again
def tango_upper(lost: int, gained: int, pairs: int) -> float:
    """The upper end of Tango's score interval for (lost - gained) / pairs."""

    def rejected(drop: float) -> bool:
        linear = (2 * pairs - lost + gained) * drop - lost - gained
        root = math.sqrt(max(0.0, linear * linear + 8 * pairs * gained * drop * (1 - drop)))
        variance = pairs * ((root - linear) / (2 * pairs) + drop * (1 - drop))
        return pairs * drop - lost + gained > Z * math.sqrt(max(0.0, variance))

    return _first(rejected, (lost - gained) / pairs, 1.0)


def mean_lower(low: Floats, high: Floats, span: Range) -> Range:
    """The least and the most that the t interval's lower end can be, if each value lies between its low and high.

    The end is not monotone in the values, so the mean and the spread are each taken at their own extreme.
    """
    cases, least, most = len(low), float(low.mean()), float(high.mean())
    if cases < 2:
        return Range(span.low, span.low)
    if not math.isfinite(least + most):
        return Range(span.low, most)
    from scipy.special import stdtrit

    factor = float(stdtrit(cases - 1, 0.975)) / math.sqrt(cases * (cases - 1))

    def end(mean: float, squares: float, tied: int) -> float:
        # Equal values show no spread, so they count as Wilson counts a run of successes.
        unseen = Z * Z * tied / cases
        reach = mean - span.low if math.isfinite(span.low) else max(abs(mean), 1.0)
        return max(span.low, mean - max(factor * math.sqrt(squares), reach * unseen / (cases + unseen)))

    squares, exact = _squares(low, high), low == high
    known = low if exact.all() else low[exact]
    return Range(end(least, squares.high, _most_equal(low, high)), end(most, squares.low, _most_equal(known, known)))


def _squares(low: Floats, high: Floats) -> Range:
    """Limits on the sum of squared deviations from the mean. They only widen as more becomes unknown."""
    unknown = low != high
    known, under, over = low[~unknown], low[unknown], high[unknown]
    mean = float(known.mean()) if len(known) else 0.0
    settled = float(np.square(known - mean).sum())
    if not len(under):
        return Range(settled, settled)

    def least_sum(values_at: Callable[[float], Floats]) -> float:
        def rising(centre: float) -> bool:
            return len(known) * (centre - mean) + float((centre - values_at(centre)).sum()) >= 0

        centre = _first(rising, float(low.min()), float(high.max()))
        return settled + len(known) * (centre - mean) ** 2 + float(np.square(values_at(centre) - centre).sum())

    return Range(
        least_sum(lambda centre: np.clip(centre, under, over)),
        least_sum(lambda centre: np.where(centre - under > over - centre, under, over)),
    )


def _most_equal(low: Floats, high: Floats) -> int:
    """The most values that can be equal."""
    starts, ends = low.round(9), high.round(9)
    starts.sort()
    ends.sort()
    open_at = np.arange(1, len(starts) + 1, dtype=np.int32)
    open_at -= np.searchsorted(ends, starts)
    return int(open_at.max(initial=1))
