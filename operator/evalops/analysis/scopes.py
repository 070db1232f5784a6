"""Which rows a rule's `where` keeps, and which slices its `by` puts them in. Both see the case only."""

import re
from array import array
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from evalops.api.fields import CASE_NAMES, Risk
from evalops.api.records import Case
from evalops.api.scope import NO_VALUE, CaseScope
from evalops.errors import MeasurementError
from evalops.expressions import ExpressionError
from evalops.expressions.conditions import compile_condition
from evalops.text import quote

MAX_SLICES = 10_000

# A name before a bracket is a method and no column, and a comment may stand between the two.
_LABELS = re.compile(r"\bcase\.(?:risk|scenario|tags|dataset|purpose|metadata\.(\w+)\b(?!\s*(?:\(|//)))\b")


def _columns_of(case: Case, names: list[str]) -> bytes:
    return msgspec.json.encode({name: case.metadata[name] for name in names if name in case.metadata})


def _label_reader(by: str) -> Callable[[Case, str], Hashable] | None:
    """Gives, for a case and its dataset, something that is equal only for cases in the same slices."""
    match by.removeprefix("case.").split("."):
        case ["risk"]:
            return lambda case, _: case.risk
        case ["scenario"]:
            return lambda case, _: case.scenario
        case ["tags"]:
            return lambda case, _: tuple(case.tags)
        case ["dataset" | "purpose"]:
            return lambda _, dataset: dataset
        case ["metadata", column]:
            return lambda case, _: msgspec.json.encode(case.metadata.get(column))
    return None


class Filter:
    def __init__(self, where: str, size: int) -> None:
        self._condition = compile_condition(where, CASE_NAMES)
        self._kept = bytearray(size)
        self._faulty = bytearray(size)
        self._first_faults: dict[str, tuple[int, str]] = {}
        # Most conditions read only labels that many cases share, and need evaluating once for each combination.
        self._reads_labels = CASE_NAMES.isdisjoint(re.findall(r"\w+", _LABELS.sub("", where)))
        self._columns = sorted(set(_LABELS.findall(where)) - {""})
        self._holds_for_labels = lru_cache(maxsize=1024)(self._on_labels)

    def _on_labels(
        self, risk: Risk, scenario: str | None, dataset: str, purpose: str | None, columns: bytes, *tags: str
    ) -> bool:
        case = Case("", risk=risk, scenario=scenario, tags=list(tags), metadata=msgspec.json.decode(columns))
        return self._condition.holds(CaseScope(case, dataset, purpose))

    def add(self, row: int, case: Case, dataset: str, purpose: str | None) -> None:
        try:
            if self._reads_labels:
                columns = _columns_of(case, self._columns) if self._columns else b"{}"
                self._kept[row] = self._holds_for_labels(
                    case.risk, case.scenario, dataset, purpose, columns, *case.tags
                )
            else:
                self._kept[row] = self._condition.holds(CaseScope(case, dataset, purpose))
        except ExpressionError:  # its text may quote a holdout's case, and a verdict is for everyone to read
            self._faulty[row] = 1
            if dataset not in self._first_faults or row < self._first_faults[dataset][0]:
                self._first_faults[dataset] = row, f"on case {quote(case.id, 40)}"

    def narrow(self, among: NDArray[np.bool_]) -> NDArray[np.bool_]:
        if (faulty := among & np.frombuffer(self._faulty, np.bool_)).any():
            first = int(faulty.argmax())
            _, fault = max(known for known in self._first_faults.values() if known[0] <= first)
            raise MeasurementError(
                f"{fault}, condition {quote(self._condition.source)} failed, or gave neither true nor false; "
                "make `where` hold or not for every case, for instance with has()"
            )
        return among & np.frombuffer(self._kept, np.bool_)


class Slicer:
    def __init__(self, by: str) -> None:
        self._by = by
        self._codes: dict[str, int] = {}
        self._rows = array("I")
        self._slices = array("H")
        self._label_of = _label_reader(by)
        self._known: dict[Hashable, list[int]] = {}

    def add(self, row: int, case: Case, dataset: str, purpose: str | None) -> None:
        if len(self._codes) > MAX_SLICES:
            return
        label = self._label_of and self._label_of(case, dataset)
        if (slices := self._known.get(label)) is None:
            names = CaseScope(case, dataset, purpose).values_of(self._by)[: MAX_SLICES + 1]
            slices = [self._codes.setdefault(name, len(self._codes)) for name in names]
            if self._label_of and len(self._known) < MAX_SLICES:
                self._known[label] = slices
        for code in slices:
            self._rows.append(row)
            self._slices.append(code)

    @property
    def count(self) -> int:
        return len(self._codes)

    def split(self, ordered: NDArray[Any], size: int) -> Iterator[tuple[str, NDArray[Any]]]:
        """Each slice that has some of these rows, with its rows in their given order."""
        if len(self._codes) > MAX_SLICES:
            raise MeasurementError(f"{self._by} has over {MAX_SLICES:,} values; slice by a coarser field")
        if list(self._codes) == [NO_VALUE] and "." in self._by.removeprefix("case."):
            raise MeasurementError(f"no case has {self._by}; check its spelling and letter case")
        place = np.full(size, -1, np.int32)
        place[ordered] = np.arange(len(ordered), dtype=np.int32)
        places = place[np.frombuffer(self._rows, np.uint32)]
        slices, places = np.frombuffer(self._slices, np.uint16)[places >= 0], places[places >= 0]
        ends = np.bincount(slices, minlength=len(self._codes)).cumsum()
        parts = np.split(places[np.argsort(slices, kind="stable")], ends[:-1])
        for name, part in zip(self._codes, parts, strict=True):
            if len(part):
                yield name, ordered[np.sort(part)]
