"""Checks on what an agent did: its tool calls, and the state that it left."""

from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

from evalops.api.checks import Check
from evalops.api.records import ToolCall
from evalops.api.scope import CaseScope
from evalops.errors import MeasurementError
from evalops.evaluators.checks.finding import Finding, Test
from evalops.evaluators.checks.matching import in_any_order, in_order
from evalops.evaluators.checks.structure import same_json, structured
from evalops.evaluators.checks.values import items_of
from evalops.evaluators.traces import reported
from evalops.text import quote, shorten

_FEW_CALLS = 8  # of one tool. Up to this, trying each is quicker than indexing them


def difference(wanted: Any, found: Any, path: str = "") -> str | None:
    """Where `wanted` is not a subset of `found`. An object may have more keys, unless `wanted` is empty."""
    if isinstance(wanted, dict) and isinstance(found, dict) and wanted:
        for key, value in wanted.items():
            if key not in found:
                return f"{path}.{key} is absent"
            if differs := difference(value, found[key], f"{path}.{key}"):
                return differs
        return None
    if isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        places = (f"{path}[{index}]" for index in range(len(wanted)))
        return next(filter(None, map(difference, wanted, found, places)), None)
    return None if same_json(wanted, found) else f"{path} is {quote(found)}, not {quote(wanted)}"


def state(check: Check, value: Any) -> Test:
    items = items_of(check, structured(value))
    if any(item == {} or item == [] or (isinstance(item, str) and not item.strip()) for item in items):
        raise MeasurementError("the value is empty, so any state would match it")

    def test(scope: CaseScope) -> Finding:
        found = reported(scope, "state")
        differences = [difference(item, found, "state") for item in items]
        satisfied = None in differences if check.match in ("any", "none") else not any(differences)

        def describe() -> str:
            if satisfied:
                return f"the state has {quote(items[differences.index(None)])}"
            return "; ".join(filter(None, differences))

        return satisfied != (check.match == "none"), describe

    return test


class _Wanted(NamedTuple):
    name: str
    arguments: Any  # None takes any

    def __str__(self) -> str:
        return shorten(self.name, 80) + ("" if self.arguments is None else f"({quote(self.arguments, 160)})")


def _wanted(item: Any) -> _Wanted:
    fields = {"name": item} if isinstance(item, str) else item
    # A key that was passed over, such as `args`, would let any arguments through.
    if isinstance(fields, dict) and fields.keys() <= {"name", "arguments"}:
        name = fields.get("name")
        if isinstance(name, str) and any(separator in name.strip() for separator in ",;|\n"):
            raise MeasurementError(f'{quote(name)} is not one tool; write several as a list: ["one", "two"]')
        if isinstance(name, str) and name.strip():
            return _Wanted(name.strip(), structured(fields.get("arguments")))
    raise MeasurementError(f"a tool call is a name or {{name, arguments}}, not {quote(item)}")


def _leaves(value: Any, path: tuple[Hashable, ...]) -> Iterator[Hashable]:
    """Each plain value with its place. What is a subset of another value has no leaf that the other lacks."""
    if isinstance(value, dict | list):
        for step, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(part, (*path, step))
    else:
        yield path, value


class _Calls:
    """A trace's tool calls, known by their places in it."""

    def __init__(self, calls: list[ToolCall]) -> None:
        self.all = calls
        self.bare: dict[str, list[int]] = {}  # by name, those whose arguments the trace leaves out
        self._named: dict[str, list[int]] = {}
        for place, call in enumerate(calls):
            self._named.setdefault(call.name, []).append(place)
            if call.arguments is None:
                self.bare.setdefault(call.name, []).append(place)

    @cached_property
    def _by_leaf(self) -> dict[Hashable, list[int]]:
        index: dict[Hashable, list[int]] = {}
        for place, call in enumerate(self.all):
            for leaf in _leaves(call.arguments, (call.name,)):
                index.setdefault(leaf, []).append(place)
        return index

    def meeting(self, item: _Wanted, with_bare: bool) -> list[int]:
        places = self._named.get(item.name, [])
        if item.arguments is None:
            return places
        if len(places) > _FEW_CALLS:
            sharing = (self._by_leaf.get(leaf, []) for leaf in _leaves(item.arguments, (item.name,)))
            places = min(sharing, key=len, default=places)
        met = [place for place in places if difference(item.arguments, self.all[place].arguments) is None]
        return sorted(met + self.bare.get(item.name, [])) if with_bare or item.arguments == {} else met

    def listed(self, places: Iterable[int]) -> str:
        return _listed(_Wanted(self.all[place].name, self.all[place].arguments) for place in sorted(places))


def _listed(items: Iterable[_Wanted]) -> str:
    return shorten(", ".join(map(str, islice(items, 200))), 400) or "none"


def _compare(match: str | None, items: list[_Wanted], groups: list[str], calls: _Calls, with_bare: bool) -> Finding:
    """`groups` has the same text for equal items. `with_bare` lets a call with no arguments stand for any."""
    distinct = dict(zip(groups, items, strict=True))
    options = {group: calls.meeting(item, with_bare) for group, item in distinct.items()}
    every = range(len(calls.all))

    def lacks(missing: Iterable[_Wanted]) -> str:
        order = " in this order" if match == "ordered" else ""
        return f"no call of {_listed(missing)}{order}; the calls: {calls.listed(every)}"

    if match in ("any", "none"):
        hits = set(chain.from_iterable(options.values()))
        return bool(hits) != (match == "none"), lambda: f"it called {calls.listed(hits)}" if hits else lacks(items)
    chosen = (in_order if match == "ordered" else in_any_order)(groups, options)
    if None in chosen:
        return False, lambda: lacks(item for item, call in zip(items, chosen, strict=True) if call is None)
    if match == "exact" and len(every) > len(items):
        return False, lambda: f"calls that were not expected: {calls.listed(set(every).difference(chosen))}"
    return True, lambda: f"the calls: {calls.listed(set(every).intersection(chosen))}"


def tool_calls(check: Check, value: Any) -> Test:
    value = structured(value)
    items = [] if value == [] and check.match == "exact" else list(map(_wanted, items_of(check, value)))
    groups = list(map(repr, items))

    def test(scope: CaseScope) -> Finding:
        calls = _Calls(reported(scope, "tool_calls"))
        finding = _compare(check.match, items, groups, calls, with_bare=False)
        if calls.bare and finding[0] != _compare(check.match, items, groups, calls, with_bare=True)[0]:
            raise MeasurementError("the trace leaves out the arguments of a call that would decide this check")
        return finding

    return test
