"""Checks on the output's structure: JSON, JSON Schema and CEL."""

import re
from functools import lru_cache
from typing import Any, NoReturn

import msgspec

from evalops.api.checks import Check
from evalops.api.fields import ANSWER_NAMES
from evalops.api.scope import CaseScope
from evalops.errors import MeasurementError
from evalops.evaluators.checks.finding import Finding, Test
from evalops.expressions.conditions import compile_condition
from evalops.text import as_text, quote, shorten

NOT_JSON = object()
_decode = msgspec.json.Decoder().decode
_TEMPLATE = re.compile(r"\{\{-?\s*(" + "|".join(ANSWER_NAMES) + r")\b")
_KEYWORDS = re.findall(
    r"\w+",
    """type enum const format allOf anyOf oneOf not if then else properties patternProperties additionalProperties
    unevaluatedProperties propertyNames required dependentRequired dependentSchemas dependencies minProperties
    maxProperties items prefixItems additionalItems unevaluatedItems contains minContains maxContains minItems maxItems
    uniqueItems minLength maxLength pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf contentEncoding
    contentMediaType contentSchema definitions title description default deprecated readOnly writeOnly example examples
    discriminator nullable""",
)


def parse_json(text: str) -> Any:
    try:
        return _decode(text)
    except (msgspec.ValidationError, RecursionError):
        raise MeasurementError("the JSON is nested too deeply, or holds a number too large to read") from None
    except msgspec.DecodeError:
        return NOT_JSON


def structured(value: Any) -> Any:
    """A list or an object may come as JSON text, which is all that a spreadsheet's cell can hold."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    if (parsed := parse_json(value)) is NOT_JSON:
        raise MeasurementError(f"{quote(value)} begins like JSON, and is not")
    return parsed


def same_json(one: Any, other: Any) -> bool:
    """As `==`, but true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_json(value, other[key]) for key, value in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_json, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)


def is_json(_check: Check, _value: None) -> Test:
    def test(scope: CaseScope) -> Finding:
        output = scope.output()
        holds = parse_json(output) is not NOT_JSON
        return holds, lambda: f"{quote(output)} is {'' if holds else 'not '}JSON"

    return test


def _refuse_fetch(uri: str) -> NoReturn:
    raise ValueError(f"schemas are never fetched; put {uri} under $defs")


@lru_cache(maxsize=64)
def _validator(schema: str) -> Any:
    import jsonschema_rs

    parsed = parse_json(schema)
    if not isinstance(parsed, dict) or not parsed:
        raise MeasurementError(f"the value must be a JSON Schema, not {quote(schema)}")
    # JSON Schema ignores a keyword that it does not know, so a mistyped one would let everything through.
    if unknown := [key for key in parsed if key not in _KEYWORDS and not key.startswith(("$", "x-"))]:
        raise MeasurementError(f"{quote(unknown[0])} is no keyword of JSON Schema; the value must be the schema itself")
    try:
        linear_patterns = jsonschema_rs.RegexOptions()
        return jsonschema_rs.validator_for(
            parsed, validate_formats=True, retriever=_refuse_fetch, pattern_options=linear_patterns
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise MeasurementError(f"bad JSON Schema: {shorten(str(error).splitlines()[0])}") from None


def json_schema(_check: Check, value: Any) -> Test:
    validator = _validator(as_text(value))

    def describe(parsed: Any) -> str:
        for error in validator.iter_errors(parsed):
            return f"/{'/'.join(map(str, error.instance_path))}: {shorten(error.message)}"
        return "the output fits the schema"

    def test(scope: CaseScope) -> Finding:
        if (parsed := parse_json(output := scope.output())) is NOT_JSON:
            return False, lambda: f"{quote(output)} is not JSON"
        return validator.is_valid(parsed), lambda: describe(parsed)

    return test


def cel(_check: Check, value: Any) -> Test:
    if not isinstance(value, str):
        raise MeasurementError("the value must be a condition, as text")
    if _TEMPLATE.search(value):
        raise MeasurementError("a condition is not a template: name the variable, as in output.contains(expected)")
    condition = compile_condition(value, ANSWER_NAMES)

    def test(scope: CaseScope) -> Finding:
        holds = condition.holds(scope)
        return holds, lambda: f"{shorten(' '.join(value.split()))} is {str(holds).lower()}"

    return test
