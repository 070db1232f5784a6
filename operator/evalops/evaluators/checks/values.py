"""Checks that compare the output with a value, or with a list of them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeVar

import msgspec

from evalops.api.checks import Check
from evalops.api.scope import CaseScope
from evalops.errors import MeasurementError
from evalops.evaluators.checks.finding import Finding, Test, UnfitError
from evalops.evaluators.checks.structure import NOT_JSON, parse_json, same_json
from evalops.evaluators.traces import TurnScope
from evalops.expressions.patterns import compile_pattern
from evalops.text import REDACTED, as_text, quote

T = TypeVar("T")
_NUMBER = re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?")
_FURTHER_MATCHES = {
    "equals": "exact, ",
    "regex": "ordered, ",
    "contains": "exact, ordered, ",
    "toolCalls": "exact, ordered, ",
}


def items_of(check: Check, value: Any) -> list[Any]:
    if check.match and isinstance(value, str) and value.lstrip().startswith("["):
        # A spreadsheet's cell holds a list as JSON. Anything else in brackets, such as a pattern, is one item.
        value = listed if isinstance(listed := parse_json(value), list) else value
    if not isinstance(value, list):
        return [value]
    if check.match is None:
        further = _FURTHER_MATCHES.get(check.type, "")
        raise MeasurementError(f"the value is a list, so say how to compare it: set match to {further}any, none or all")
    if not value or None in value:
        raise MeasurementError("the list of values is empty, or holds a null")
    return value


def _texts_of(check: Check, value: Any) -> list[str]:
    texts = [as_text(item) for item in items_of(check, value)]
    if value == {} or not all(map(str.strip, texts)):
        raise MeasurementError("the value is empty, so any output would match it")
    return texts


def _fold(check: Check) -> Callable[[str], str]:
    """An accented letter is one letter, however it was typed."""
    case = str.casefold if check.ignore_case else str
    return lambda text: unicodedata.normalize("NFC", case(text))


def _matched(check: Check, items: list[Any], found: list[bool], output: str, verbs: tuple[str, str]) -> Finding:
    """Applies `match` to which of the items were found."""
    satisfied = any(found) if check.match in ("any", "none") else all(found)

    def describe() -> str:
        named = ", ".join(quote(item) for item, hit in zip(items, found, strict=True) if hit == satisfied)
        order = " in this order" if check.match == "ordered" else ""
        return f"{quote(output)} {verbs[not satisfied]} {named}{order}"

    return satisfied != (check.match == "none"), describe


def _searched(check: Check, items: list[T], end_of: Callable[[T, int], int | None]) -> list[bool]:
    """`end_of` looks for an item from a position, and gives where the match ends."""
    found, position = [], 0
    for item in items:
        end = end_of(item, position)
        found.append(end is not None)
        if end is not None and check.match == "ordered":
            position = end
    return found


def equals(check: Check, value: Any) -> Test:
    items, fold = items_of(check, value), _fold(check)
    if check.match == "all" and any(as_text(item).strip() in ("", "{}", "[]") for item in items):
        raise MeasurementError("the value is empty")

    if check.match == "exact":
        return _exactly(items, fold)
    wanted = [fold(item.strip()) if isinstance(item, str) else parse_json(fold(as_text(item))) for item in items]
    needs_json = not all(isinstance(item, str) for item in items)

    def test(scope: CaseScope) -> Finding:
        text = fold(output := scope.output().strip())
        parsed = parse_json(text) if needs_json else NOT_JSON
        found = [
            text == item if isinstance(item, str) else parsed is not NOT_JSON and same_json(parsed, item)
            for item in wanted
        ]
        return _matched(check, items, found, output, ("is", "is not"))

    return test


def _exactly(items: list[Any], fold: Callable[[str], str]) -> Test:
    wanted = _tally(parse_json(fold(as_text(items))))

    def test(scope: CaseScope) -> Finding:
        given = parse_json(fold(output := scope.output().strip()))
        holds = isinstance(given, list) and _tally(given) == wanted
        return holds, lambda: f"{quote(output)} is {'' if holds else 'not '}a JSON list of just {quote(items)}"

    return test


def _tally(items: list[Any]) -> Counter[bytes]:
    return Counter(msgspec.json.encode(item, order="sorted") for item in items)


def contains(check: Check, value: Any) -> Test:
    items, fold = _texts_of(check, value), _fold(check)
    needles = [fold(item) for item in items]

    def test(scope: CaseScope) -> Finding:
        output = scope.output()
        text = fold(output)
        found = _searched(check, needles, lambda needle, start: _end_of(needle, text, start))
        if check.match == "exact" and all(found):
            for needle in sorted(needles, key=len, reverse=True):
                text = text.replace(needle, " ")
            if any(map(str.isalnum, text)):
                return False, lambda: f"{quote(output)} also contains {quote(' '.join(text.split()))}"
        return _matched(check, items, found, output, ("contains", "does not contain"))

    return test


def _end_of(needle: str, text: str, start: int) -> int | None:
    index = text.find(needle, start)
    return None if index < 0 else index + len(needle)


def regex(check: Check, value: Any) -> Test:
    items = _texts_of(check, value)
    patterns = [compile_pattern(item, check.ignore_case) for item in items]

    def test(scope: CaseScope) -> Finding:
        output = scope.output()
        text = output.encode()
        found = _searched(check, patterns, lambda pattern, start: pattern.end_of_match(text, start))
        return _matched(check, items, found, output, ("matches", "does not match"))

    return test


def _as_number(text: str) -> Decimal | None:
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    return Decimal(text.replace(",", "")) if _NUMBER.fullmatch(text) else None


def number(check: Check, value: Any) -> Test:
    items = items_of(check, value)
    wanted = [parsed for item in items if (parsed := _as_number(as_text(item))) is not None]
    if len(wanted) < len(items):
        raise MeasurementError(f"the value {quote(value)} is not a number; extractValue can take one out of text")
    tolerance = Decimal(repr(check.tolerance or 0))

    def test(scope: CaseScope) -> Finding:
        output = scope.output()
        if (given := _as_number(output)) is None:
            raise UnfitError(f"{quote(output)} is not a number")
        return _matched(check, items, [abs(given - each) <= tolerance for each in wanted], output, ("is", "is not"))

    return test


def pii(_check: Check, _value: None) -> Test:
    from evalops.pii import find_pii  # its patterns take a while to compile

    def test(scope: CaseScope) -> Finding:
        # Kinds only: a reason is shown in statuses and reports, where the value must not spread.
        earlier = scope.answer.turns[:-1] if scope.answer and not isinstance(scope, TurnScope) else ()
        said = "\n".join([*(turn.output or "" for turn in earlier), scope.output()])
        kinds = Counter([sighting.kind for sighting in find_pii(said)] + ["credential"] * said.count(REDACTED))
        return not kinds, lambda: "found " + (", ".join(f"{kind} ({n:,})" for kind, n in kinds.items()) or "none")

    return test
