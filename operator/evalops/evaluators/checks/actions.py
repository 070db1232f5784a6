"""Checks on what an agent did: its tool calls, and the state that it left."""

from typing import Any, NamedTuple

from evalops.api.checks import Check
from evalops.api.records import ToolCall
from evalops.api.scope import CaseScope
from evalops.errors import MeasurementError
from evalops.evaluators.checks.finding import Finding, Test
from evalops.evaluators.checks.structure import same_json, structured
from evalops.evaluators.checks.values import items_of
from evalops.evaluators.traces import reported
from evalops.text import quote, shorten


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

    def is_met_by(self, call: ToolCall, unreported: bool) -> bool:
        """`unreported` is the answer for a call whose arguments the trace leaves out."""
        if self.arguments is None:
            return True
        if call.arguments is None:
            return self.arguments == {} or unreported
        return difference(self.arguments, call.arguments) is None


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


def _assign(candidates: list[list[int]], calls: int) -> list[int]:
    """For each item a call of its own, or -1, with as many items served as can be."""
    taken: dict[int, int] = {}
    for item, options in enumerate(candidates):
        if (free := next((call for call in options if call not in taken), None)) is not None:
            taken[free] = item
        elif options:  # an earlier item may have to give way. That is rare, and SciPy is slow to import
            break
    else:
        call_of = {item: call for call, item in taken.items()}
        return [call_of.get(item, -1) for item in range(len(candidates))]
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    edges = [(item, call) for item, options in enumerate(candidates) for call in options]
    graph = csr_array(([True] * len(edges), tuple(zip(*edges, strict=True))), shape=(len(candidates), calls))
    return list(map(int, maximum_bipartite_matching(graph, perm_type="column")))


def _in_order(candidates: list[list[int]]) -> list[int]:
    """The earliest call always leaves the most for the items after it."""
    chosen, last = [], -1
    for options in candidates:
        chosen.append(next((call for call in options if call > last), -1))
        last = max(last, chosen[-1])
    return chosen


def _compare(match: str | None, items: list[_Wanted], calls: list[ToolCall], unreported: bool) -> Finding:
    named: dict[str, list[int]] = {}
    for index, call in enumerate(calls):
        named.setdefault(call.name, []).append(index)
    candidates = [[n for n in named.get(item.name, ()) if item.is_met_by(calls[n], unreported)] for item in items]

    def listed(indexes: Any) -> str:
        return shorten(", ".join(str(_Wanted(calls[n].name, calls[n].arguments)) for n in indexes), 400) or "none"

    def lacks(missing: list[_Wanted]) -> Finding:
        order = " in this order" if match == "ordered" else ""

        def describe() -> str:
            wanted = shorten(", ".join(map(str, missing)), 400)
            return f"no call of {wanted}{order}; the calls: {listed(range(len(calls)))}"

        return False, describe

    if match in ("any", "none"):
        hits = sorted({n for options in candidates for n in options})
        return bool(hits) != (match == "none"), (lambda: f"it called {listed(hits)}") if hits else lacks(items)[1]
    chosen = _in_order(candidates) if match == "ordered" else _assign(candidates, len(calls))
    if -1 in chosen:
        return lacks([item for item, call in zip(items, chosen, strict=True) if call < 0])
    if match == "exact" and len(calls) > len(items):
        return False, lambda: f"calls that were not expected: {listed(sorted(set(range(len(calls))) - set(chosen)))}"
    return True, lambda: f"the calls: {listed(sorted(chosen))}"


def tool_calls(check: Check, value: Any) -> Test:
    value = structured(value)
    items = [] if value == [] and check.match == "exact" else list(map(_wanted, items_of(check, value)))

    def test(scope: CaseScope) -> Finding:
        calls = reported(scope, "tool_calls")
        finding = _compare(check.match, items, calls, unreported=False)
        if any(call.arguments is None for call in calls) and finding[0] != _compare(check.match, items, calls, True)[0]:
            raise MeasurementError("the trace leaves out the arguments of a call that would decide this check")
        return finding

    return test
