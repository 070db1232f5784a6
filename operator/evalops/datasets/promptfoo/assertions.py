"""promptfoo's assertions as checks."""

import csv
import re
from typing import Any

import yaml

from evalops.expressions.patterns import compile_pattern
from evalops.expressions.templates import compile_text
from evalops.text import as_text

# The types that promptfoo knows at the start of a CSV cell. It takes any other cell for the expected text.
_TYPES = (
    r"i?contains(?:-[a-z]+)?|is-(?:html|json|refusal|sql|xml|valid-[-a-z]+)|equals|regex|starts-with|cost|latency"
    r"|javascript|fn|eval|python|ruby|webhook|grade|llm-rubric|search-rubric|g-eval|pi|factuality|model-graded-[a-z]+"
    r"|answer-relevance|context-[a-z]+|conversation-relevance|similar|classifier|moderation|guardrails|finish-reason"
    r"|bleu|gleu|meteor|rouge-[lns]|levenshtein|perplexity(?:-score)?|word-count|tool-call-f1|skill-used|trajectory"
    r"|trace-[-a-z]+"
)
_CELL = re.compile(rf"((?:not-)?(?:{_TYPES}))(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_OLD_NAMES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_CONTAINS = re.compile(r"(i?)contains(?:-(any|all))?")
_CEILINGS = {"latency": ("latency", 1000), "cost": ("usage.cost", 1)}
_JUDGED = ("llm-rubric", "g-eval", "factuality", "model-graded", "answer-relevance", "context-", "search-rubric")


def from_cell(cell: str) -> dict[str, Any]:
    if not (found := _CELL.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    kind, threshold, value = found.groups()
    return {"type": _OLD_NAMES.get(kind, kind), "value": value and value.strip(), "threshold": threshold}


def rendered(value: Any, variables: dict[str, Any]) -> Any:
    """promptfoo fills in a test's variables as it runs. Here a case's text is data, so that is done now."""
    if isinstance(value, list):
        return [rendered(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    if value.startswith(("file://", "package:")):
        raise ValueError("it refers to a file; put the content in its place")
    return compile_text(value, frozenset(variables))(variables)


def to_check(assertion: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
    """Raises ValueError with the reason why no check means the same."""
    kind = str(assertion.get("type"))
    if assertion.get("transform"):
        raise ValueError("its transform is code; a check's `extract` may do the same")
    if assertion.get("weight") == 0:
        raise ValueError("its weight is 0, so it decides nothing; use an advisory Evaluator")
    check = _positive(kind.removeprefix("not-"), assertion, variables)
    return check | {"negate": True} if kind.startswith("not-") else check


def _positive(kind: str, assertion: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
    if kind in _CEILINGS:
        if assertion.get("threshold") is None:
            raise ValueError("it has no threshold")
        measure, per_unit = _CEILINGS[kind]
        return {"type": "cel", "value": f"{measure} <= {float(as_text(assertion['threshold'])) / per_unit}"}
    contains = _CONTAINS.fullmatch(kind)
    if not contains and kind not in ("equals", "regex", "starts-with", "is-json"):
        raise ValueError(_advice(kind))
    value = rendered(assertion.get("value"), variables)
    if kind == "is-json":
        return {"type": "jsonSchema", "value": _schema(value)} if value else {"type": "json"}
    if value is None or (kind != "equals" and value in ("", [])):
        raise ValueError("it has no value")
    if contains:
        return _contains(value, contains[2]) | ({"ignoreCase": True} if contains[1] else {})
    if kind == "equals":
        if isinstance(value, list):  # one JSON array, not a choice of answers
            return {"type": "equals", "value": [value], "match": "any"}
        return {"type": "equals", "value": value if isinstance(value, dict) else as_text(value)}
    pattern = as_text(value) if kind == "regex" else "^" + re.sub(r"[][\\.^$|?*+(){}]", r"\\\g<0>", as_text(value))
    compile_pattern(pattern)
    return {"type": "regex", "value": pattern}


def _contains(value: Any, match: str | None) -> dict[str, Any]:
    if match is None:
        return {"type": "contains", "value": as_text(value)}
    if not isinstance(value, list):
        value = [item.strip() for row in csv.reader(as_text(value).splitlines(), skipinitialspace=True) for item in row]
    return {"type": "contains", "value": [as_text(item) for item in value if item != ""], "match": match}


def _schema(value: Any) -> dict[str, Any]:
    try:
        schema = yaml.safe_load(value) if isinstance(value, str) else value
    except (yaml.YAMLError, RecursionError):
        schema = None
    if not isinstance(schema, dict):
        raise ValueError("its value is not a JSON Schema")
    return schema


def _advice(kind: str) -> str:
    if kind in ("javascript", "python", "ruby"):
        return "it is code; write it as a `cel` check or a `script` Evaluator"
    if kind.startswith(_JUDGED):
        return "it asks a model; use a `judge` Evaluator"
    return "no check means the same"
