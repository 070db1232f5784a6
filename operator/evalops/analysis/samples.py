"""The rows that a figure is taken from, and what each of them is known to be at the least and at the most."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalops.analysis.intervals import ANY, UNIT, Floats, Range
from evalops.analysis.table import ERROR, FAILED, PASSED, Codes, Mask, Rows, Table, codes, floats

LARGEST = 1e100  # squares and sums of anything larger could overflow


class Limits(NamedTuple):
    """For each row or case, the least and the most that its value can be. They are equal where it is known."""

    low: NDArray[Any]
    high: NDArray[Any]

    def each(self, rising: Callable[[NDArray[Any]], NDArray[Any]]) -> "Limits":
        """Applies a function that keeps order. Where nothing is unknown, one array serves as both ends."""
        low = rising(self.low)
        return Limits(low, low if np.array_equal(self.low, self.high) else rising(self.high))

    def less(self, other: "Limits") -> "Limits":
        low = self.low - other.high
        return Limits(low, low if self.low is self.high and other.low is other.high else self.high - other.low)


def is_known(values: Floats, span: Range) -> Mask:
    return (values >= max(span.low, -LARGEST)) & (values <= min(span.high, LARGEST))


def limits_of(values: Floats, span: Range) -> Limits:
    known = is_known(values, span)
    if known.all():
        return Limits(values, values)
    return Limits(np.where(known, values, span.low), np.where(known, values, span.high))


class View:
    """A table in which only the given evaluators decide. By default those are all but the advisory ones."""

    def __init__(self, table: Table, evaluators: Sequence[str] | None = None) -> None:
        self.table = table
        self.evaluators = table.deciders if evaluators is None else evaluators

    def _highest(self, evaluators: Sequence[str]) -> Codes:
        highest = np.zeros(self.table.size, np.uint8)
        for name in evaluators:
            np.maximum(highest, codes(self.table.outcomes[name]), out=highest)
        return highest

    @cached_property
    def applies(self) -> Mask:
        return self._highest(self.evaluators) > 0

    @cached_property
    def outcomes(self) -> Codes:
        highest = self._highest(self.evaluators)
        highest[highest == 0] = ERROR
        return highest

    @cached_property
    def critical_outcomes(self) -> Codes:
        """The outcome as far as it is critical: all of a critical case's, and else that of the critical evaluators."""
        grave = [name for name in self.evaluators if self.table.evaluators[name].spec.severity == "critical"]
        return np.where(codes(self.table.critical_case), self.outcomes, self._highest(grave))

    def span(self, metric: str) -> Range:
        """What an unknown score or reported metric can be. Only retrieval's metrics are known to be shares."""
        retrieval = all(self.table.evaluators[name].spec.kind == "retrieval" for name in self.evaluators)
        return UNIT if metric == "score" or (retrieval and self.evaluators) else ANY

    def sample(self, kept: Mask | None = None) -> "Sample":
        rows = self.table.by_case
        return Sample(self, rows if kept is None or kept.all() else rows[kept[rows]])


class Sample:
    """Some rows of a view, in the order of their cases' keys."""

    def __init__(self, view: View, rows: Rows) -> None:
        self.view = view
        self.rows = rows
        keys = view.table.keys[rows]
        first = np.ones(len(rows), np.bool_)
        first[1:] = keys[1:] != keys[:-1]
        self.starts = np.arange(len(rows), dtype=np.int32)[first]
        self.cases = len(self.starts)
        self.trials: Rows = np.broadcast_to(np.int32(1), self.cases)
        if self.cases < len(rows):
            self.trials = np.diff(self.starts, append=np.int32(len(rows)))

    @property
    def keys(self) -> NDArray[np.uint64]:
        return self.view.table.keys[self.rows[self.starts]]

    @cached_property
    def _searched_keys(self) -> NDArray[np.uint64]:
        """Kept, since a baseline is searched once for each slice."""
        return self.keys

    def totals(self, limits: Limits) -> Limits:
        """From rows to cases."""
        if self.cases == len(self.rows):
            return limits
        return limits.each(lambda end: np.add.reduceat(end, self.starts, dtype=np.float64))

    def means(self, limits: Limits) -> Limits:
        if self.cases == len(self.rows):
            return limits
        return self.totals(limits).each(lambda end: end / self.trials)

    def passes(self) -> Limits:
        outcomes = self.view.outcomes[self.rows]
        return Limits(outcomes == PASSED, outcomes != FAILED)

    def failures(self, *, critical: bool = False) -> Limits:
        outcomes = (self.view.critical_outcomes if critical else self.view.outcomes)[self.rows]
        return Limits(outcomes == FAILED, outcomes > PASSED)

    def reported(self, metric: str) -> Limits:
        """The mean over the evaluators that apply to each row."""
        table, span = self.view.table, self.view.span(metric)
        if len(self.view.evaluators) == 1:
            return limits_of(floats(table.reported[self.view.evaluators[0]][metric])[self.rows], span)
        low, high, count = (np.zeros(len(self.rows)) for _ in range(3))
        for name in self.view.evaluators:
            applies = codes(table.outcomes[name])[self.rows] > 0
            limits = limits_of(floats(table.reported[name][metric])[self.rows], span)
            np.add(low, limits.low, out=low, where=applies)
            np.add(high, limits.high, out=high, where=applies)
            count += applies
        none = count == 0
        low[none], high[none], count[none] = span.low, span.high, 1
        return Limits(low / count, high / count)

    def find(self, other: "Sample") -> tuple[Mask, Rows]:
        """Which of the other's cases this sample has too, and their places in it."""
        wanted = other.keys
        if self.cases == other.cases and np.array_equal(self.keys, wanted):
            return np.ones(other.cases, np.bool_), np.arange(other.cases, dtype=np.int32)
        if not self.cases:
            return np.zeros(other.cases, np.bool_), np.zeros(0, np.intp)
        places = np.searchsorted(self._searched_keys, wanted).clip(max=self.cases - 1)
        found = self._searched_keys[places] == wanted
        return found, places[found]

    def only(self, places: Rows) -> "Sample":
        """The cases at these places, which are distinct and rise."""
        if len(places) == self.cases:
            return self
        trials = self.trials[places]
        offsets = np.repeat(self.starts[places] - (trials.cumsum() - trials), trials)
        return Sample(self.view, self.rows[offsets + np.arange(len(offsets))])


class Pair(NamedTuple):
    """The same cases, in the same order, in a candidate and in its baseline."""

    now: Sample
    before: Sample


def pair(now: Sample, before: Sample) -> Pair:
    found, places = before.find(now)
    return Pair(now if found.all() else now.only(np.flatnonzero(found)), before.only(places))
