"""Finds the tests in a promptfoo configuration or test file, and turns each into rows."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalops.api.dataset import DatasetSpec, Source
from evalops.datasets.promptfoo.assertions import from_cell, rendered, to_check
from evalops.datasets.readers import format_of, open_data, read_rows
from evalops.errors import InputError
from evalops.text import quote

MAX_COMBINATIONS = 10_000
_MAX_FILE_DEPTH = 5
_TOP_KEYS = frozenset({"tests", "vars", "assert"})
_SHAPES: dict[str, type] = {"vars": dict, "assert": list, "options": dict, "metadata": dict}
# Each changes what is sent or what is judged.
_SETTINGS = ("threshold", "provider", "assertScoringFunction")
_OPTIONS = ("transform", "postprocess", "transformVars", "prefix", "suffix", "storeOutputAs")


@dataclass
class Converted:
    """One case, and what of its test it lacks."""

    place: str
    row: dict[str, Any]
    left_out: list[str]


def convert(path: Path) -> Iterator[Converted]:
    for place, value in _values_in(path):
        if not isinstance(value, dict) or value.keys().isdisjoint({"tests", "scenarios", "defaultTest"}):
            yield from _convert_all(place, value, path, {}, {})
            continue
        if value.get("scenarios"):
            raise InputError(f"{path}: `scenarios` cannot be imported; write them out under `tests`")
        default = value.get("defaultTest") or {}
        if isinstance(default, str):
            default = next((test for _, test in _tests(place, default, path)), {})
        default = _checked(f"{path}, defaultTest", default)
        tests = value.get("tests") or []
        for number, test in enumerate(tests if isinstance(tests, list) else [tests], 1):
            yield from _convert_all(f"{path}, test {number}", test, path, default, value)


def _values_in(path: Path) -> Iterator[tuple[str, Any]]:
    is_table = format_of(path.name) in ("csv", "tsv", "xlsx")
    spec = DatasetSpec(source=Source(file=str(path)))
    with open_data(path) as file, read_rows(spec, file, str(path), frozenset() if is_table else _TOP_KEYS) as rows:
        for number, row in rows.numbered:
            yield f"{path}, {rows.unit} {number}", _from_cells(row) if rows.cells else row


def _tests(place: str, test: Any, path: Path, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The test itself, or those in the files that it names."""
    if not isinstance(test, str):
        yield place, test
        return
    pattern = Path(path.parent, test.removeprefix("file://"))
    files = sorted(Path(pattern.anchor).glob(str(pattern.relative_to(pattern.anchor)))) if format_of(test) else []
    if not files or depth > _MAX_FILE_DEPTH:
        raise InputError(f"{place}: {quote(test)} is no file of tests; save them as CSV, YAML or JSON, and name that")
    for file in files:
        for inner_place, inner in _values_in(file):
            yield from _tests(inner_place, inner, file, depth + 1)


def _from_cells(cells: dict[str, str]) -> dict[str, Any]:
    test: dict[str, Any] = {name: shape() for name, shape in _SHAPES.items()}
    for column, cell in cells.items():
        name = column.removeprefix("__")
        if name == column:
            test["vars"][column] = cell
        elif not cell.strip() or name == "metric":
            continue
        elif name.startswith("expected"):
            test["assert"].append(from_cell(cell.strip()))
        elif name.startswith("metadata:") and name.endswith("[]"):
            items = re.split(r"(?<!\\),", cell)
            test["metadata"][name.removeprefix("metadata:")[:-2]] = [item.strip().replace("\\,", ",") for item in items]
        elif name.startswith("metadata:"):
            test["metadata"][name.removeprefix("metadata:")] = cell
        elif name in ("description", "providerOutput", "threshold"):
            test[name] = cell
        elif name in _OPTIONS:
            test["options"][name] = cell
        else:
            test["assert"].append({"type": column, "value": cell})  # so that it is named as left out
    return test


def _checked(place: str, test: Any) -> dict[str, Any]:
    if not isinstance(test, dict) or (test and test.keys().isdisjoint({*_SHAPES, "providerOutput", *_SETTINGS})):
        raise InputError(f"{place}: a promptfoo test has `vars` or `assert`, and this is {quote(test)}")
    for name, shape in _SHAPES.items():
        if not isinstance(test.get(name) or shape(), shape):
            kind = "list" if shape is list else "mapping"
            raise InputError(f"{place}: `{name}` must be a {kind}, written in place, not {quote(test[name])}")
    return test | {name: test.get(name) or shape() for name, shape in _SHAPES.items()}


def _convert_all(
    place: str, entry: Any, path: Path, default: dict[str, Any], config: dict[str, Any]
) -> Iterator[Converted]:
    default = _checked(place, default)
    for test_place, found in _tests(place, entry, path):
        own = _checked(test_place, found)
        test = default | own | {name: default[name] | own[name] for name in ("vars", "options", "metadata")}
        if not test["options"].get("disableDefaultAsserts"):
            test["assert"] = default["assert"] + own["assert"]
        for variables in _combinations(test_place, test):
            yield _convert_one(test_place, test, variables, config)


def _combinations(place: str, test: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A variable that is a list of texts makes a test of each."""
    expands = not test["options"].get("disableVarExpansion")
    choices = [
        value if expands and isinstance(value, list) and value and isinstance(value[0], str) else [value]
        for value in test["vars"].values()
    ]
    if math.prod(map(len, choices)) > MAX_COMBINATIONS:
        raise InputError(f"{place}: its lists of variables make over {MAX_COMBINATIONS:,} tests; split it")
    return (dict(zip(test["vars"], values, strict=True)) for values in itertools.product(*choices))


def _convert_one(place: str, test: dict[str, Any], variables: dict[str, Any], config: dict[str, Any]) -> Converted:
    left_out = [f"{name}: a case has no such setting" for name in _SETTINGS if test.get(name) is not None]
    left_out += [f"options.{name}: a case has no such setting" for name in _OPTIONS if test["options"].get(name)]
    for name, value in variables.items():
        try:
            variables[name] = rendered(value, variables) if isinstance(value, str) else value
        except ValueError as error:
            left_out.append(f"vars.{name}: {error}")
    checks = []
    for assertion in _flattened(test["assert"], config):
        try:
            checks.append(to_check(assertion, variables))
        except ValueError as error:
            value = f" {quote(assertion['value'], 60)}" if assertion.get("value") else ""
            left_out.append(f"{assertion.get('type')}{value}: {error}")
    metadata = test["metadata"] | ({"description": test["description"]} if test.get("description") else {})
    tags = metadata.pop("tags") if isinstance(metadata.get("tags"), list) else None
    row = {"input": variables, "output": test.get("providerOutput"), "checks": checks, "tags": tags}
    row = {name: value for name, value in row.items() if value is not None and value != []}
    return Converted(place, row | ({"metadata": metadata} if metadata else {}), left_out)


def _flattened(assertions: list[Any], config: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """With templates looked up, and with the members of each set of which all must hold."""
    for assertion in assertions:
        if isinstance(assertion, dict) and "$ref" in assertion:
            templates = config.get("assertionTemplates")
            name = str(assertion["$ref"]).removeprefix("#/assertionTemplates/")
            found = templates.get(name) if isinstance(templates, dict) else None
            assertion = found or {"type": "$ref", "value": assertion["$ref"]}
        if not isinstance(assertion, dict):
            yield {"type": "assertion", "value": assertion}
        elif isinstance(assertion.get("assert"), list) and assertion.keys() <= {"type", "assert", "metric"}:
            yield from _flattened(assertion["assert"], {})
        else:
            yield assertion
