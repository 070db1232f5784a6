"""A run's results as columns, a few tens of bytes for each. A result's row is its place in the plan."""

import math
import re
from array import array
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalops.analysis.intervals import Floats
from evalops.analysis.scopes import Filter, Slicer
from evalops.api.gate import BUILT_IN, Rule
from evalops.api.plan import Plan
from evalops.api.records import OUTCOME_RANK, Result, case_key

Codes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Rows = NDArray[np.signedinteger[Any]]

# Outcomes in their order of precedence. Zero is for an evaluator that does not apply.
CODES = {outcome: rank + 1 for outcome, rank in OUTCOME_RANK.items()}
PASSED, ERROR, FAILED = CODES["passed"], CODES["error"], CODES["failed"]

PERCENTILES = {"latencyP50": 50, "latencyP95": 95}
NOT_RUN = "the run ended before this case had a result"
_NAME_LENGTH = 128
_NAMED = b"\xff%x\xfe"  # a case's key between two bytes that UTF-8 never uses, and then its id


def is_reported(metric: str) -> bool:
    return not re.fullmatch(BUILT_IN, metric)


def codes(column: bytearray) -> Codes:
    return np.frombuffer(column, np.uint8)


def floats(column: "array[float]") -> Floats:
    return np.frombuffer(column, np.float64)


class Table:
    """Holds only what the given rules and the summary need. NaN stands for a number that is not known."""

    def __init__(self, plan: Plan, rules: Iterable[Rule] = (), *, named: bool = True, timed: bool = False) -> None:
        """`named` keeps the ids of cases that failed, for a comparison to list. `timed` keeps latencies in any case."""
        rules, size = list(rules), plan.results
        self.plan = plan
        self.size = size
        self.evaluators = {evaluator.name: evaluator for evaluator in plan.inputs.evaluators}
        self.deciders = [name for name, evaluator in self.evaluators.items() if not evaluator.spec.advisory]
        self.datasets = {dataset.name: code for code, dataset in enumerate(plan.inputs.datasets)}
        self._purposes = plan.inputs.purposes()

        self._keys = array("Q", [0]) * size
        self.dataset = bytearray(size)
        self.critical_case = bytearray(size)
        self.filters = {where: Filter(where, size) for where in {rule.where for rule in rules if rule.where}}
        self.slicers = {by: Slicer(by) for by in {rule.by for rule in rules if rule.by}}
        self._scopes: list[Filter | Slicer] = [*self.filters.values(), *self.slicers.values()]
        self._names = bytearray() if named else None

        self.arrived = bytearray(size)
        self.outcomes = {name: bytearray(size) for name in self.evaluators}
        metrics = {rule.metric for rule in rules}
        self.latency = self._unknown() if timed or metrics & PERCENTILES.keys() else array("d")
        self.cost = self._unknown() if metrics & {"cost", "costPerPass"} else array("d")
        self.reported: dict[str, dict[str, array[float]]] = {name: {} for name in self.evaluators}
        for name, metric in set(self._reported_for(rules)):
            self.reported[name][metric] = self._unknown()

    def _unknown(self) -> "array[float]":
        return array("d", [math.nan]) * self.size

    def _reported_for(self, rules: list[Rule]) -> Iterator[tuple[str, str]]:
        for rule in rules:
            if rule.metric == "score" or is_reported(rule.metric):
                names = [rule.evaluator] if rule.evaluator else self.deciders
                yield from ((name, rule.metric) for name in names if name in self.evaluators)

    def add(self, result: Result) -> None:
        """Once for each row, before anything is read. A trial that has not run is an error of the cause NOT_RUN."""
        row, case, dataset = result.seq, result.case, result.dataset
        key = self._keys[row] = case_key(dataset, case.id)
        self.dataset[row] = self.datasets[dataset]
        if case.risk == "critical":
            self.critical_case[row] = 1
        for scope in self._scopes:
            scope.add(row, case, dataset, self._purposes[dataset])
        if self._names is not None and result.outcome == "failed":
            self._names += _NAMED % key + case.id[:_NAME_LENGTH].encode()
        self.record(result)

    def record(self, result: Result) -> None:
        """Fills in how the trial went. The first result for a row stands."""
        row = result.seq
        if self.arrived[row]:
            return
        self.arrived[row] = result.error != NOT_RUN
        for evaluation in result.evaluations:
            code = self.outcomes[evaluation.evaluator][row] = CODES[evaluation.outcome]
            if (columns := self.reported[evaluation.evaluator]) and code in (PASSED, FAILED):
                score = float(code == PASSED) if evaluation.score is None else evaluation.score
                for metric, column in columns.items():
                    column[row] = score if metric == "score" else evaluation.metrics.get(metric, math.nan)
        if (answer := result.answer) is not None:
            if self.latency and answer.latency is not None:
                self.latency[row] = answer.latency
            if self.cost and answer.usage is not None and answer.usage.cost is not None:
                self.cost[row] = answer.usage.cost

    @property
    def missing(self) -> int:
        return self.arrived.count(0)

    @property
    def keys(self) -> NDArray[np.uint64]:
        return np.frombuffer(self._keys, np.uint64)

    @cached_property
    def by_case(self) -> Rows:
        """Every row, with the trials of a case side by side. No sum over it depends on the order of arrival."""
        return np.argsort(self.keys, kind="stable").astype(np.int32)

    def in_datasets(self, names: Iterable[str]) -> Mask:
        wanted = np.zeros(256, np.bool_)
        wanted[[self.datasets[name] for name in names if name in self.datasets]] = True
        return wanted[codes(self.dataset)]

    def name_of(self, row: int) -> str:
        """`dataset/id` of a case that failed a trial, in a table that was made with names."""
        assert self._names is not None
        mark = _NAMED % self._keys[row]
        start = self._names.index(mark) + len(mark)
        case_id = self._names[start : start + 4 * _NAME_LENGTH].partition(b"\xff")[0].decode()
        return f"{self.plan.inputs.datasets[self.dataset[row]].name}/{case_id}"


def tabulate(plan: Plan, results: Iterable[Result], rules: Iterable[Rule] = (), *, named: bool = True) -> Table:
    table = Table(plan, rules, named=named)
    for result in results:
        table.add(result)
    return table
