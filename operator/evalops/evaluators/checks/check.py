"""What all checks share: where the value comes from, `extract` and `negate`."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from evalops.api.checks import Check
from evalops.api.fields import ANSWER_NAMES
from evalops.api.scope import CaseScope
from evalops.errors import MeasurementError
from evalops.evaluators.checks import actions, structure, values
from evalops.evaluators.checks.finding import Finding, Test, UnfitError
from evalops.expressions.patterns import compile_pattern
from evalops.expressions.templates import compile_tree, has_templates
from evalops.text import as_text, plural, quote


class CompiledCheck:
    """Raises MeasurementError at once for a fixed value that no case could use."""

    def __init__(self, check: Check, templated: bool = True) -> None:
        self.type = check.type
        self._check = check
        self._extract = compile_pattern(check.extract, check.ignore_case) if check.extract else None
        self._fixed: Test | None = None
        self._render = None
        if check.type in _VALUELESS:
            if check.value is not None:
                raise MeasurementError(f"a check of type {check.type} takes no value")
            self._fixed = _TESTS[check.type](check, None)
        elif check.value is None and "value" in check.model_fields_set:
            raise MeasurementError("the value is null; give one, or leave the field out to use the case's expected")
        elif templated and check.type != "cel" and has_templates(check.value):
            self._render = compile_tree(check.value, ANSWER_NAMES)
        elif check.value is not None or check.type == "cel":
            self._fixed = self._test_for(check.value)

    def failure(self, scope: CaseScope) -> str | None:
        """Why the check fails, or None if it holds. Raises UnfitError if it fails whichever way it is meant."""
        test = self._fixed or self._test_for(self._render(scope) if self._render else scope.case.expected)
        if self._extract and scope.answer:
            part = self._extract.extract(scope.output())
            if part is None:
                raise UnfitError(f"nothing in the output matches extract {quote(self._check.extract)}")
            scope = type(scope)(scope.case, scope.dataset, scope.purpose, replace(scope.answer, output=part))
        holds, describe = test(scope)
        return describe() if holds == self._check.negate else None

    def _test_for(self, value: Any) -> Test:
        if value is None:
            raise MeasurementError("there is nothing to compare with: set the check's value, or the case's expected")
        if self._check.extract_value:
            value = [self._part_of(item) for item in value] if isinstance(value, list) else self._part_of(value)
        return _TESTS[self.type](self._check, value)

    def _part_of(self, value: Any) -> str:
        source = self._check.extract_value
        part = None if value is None else compile_pattern(source, self._check.ignore_case).extract(as_text(value))
        if part is None:
            raise MeasurementError(f"nothing in {quote(value)} matches extractValue {quote(source)}")
        return part


class _OwnCheck:
    """One of a case's own checks. Its value is case text, so it is never rendered."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.type = fields["type"]
        self._fields = fields

    def failure(self, scope: CaseScope) -> str | None:
        if self.type == "fromCase":
            raise MeasurementError("a case's own checks cannot hold fromCase")
        fields = dict(self._fields)
        value = {"value": fields.pop("value")} if "value" in fields else {}
        return CompiledCheck(_shape(msgspec.json.encode(fields)).model_copy(update=value), False).failure(scope)


@lru_cache(maxsize=256)
def _shape(fields: bytes) -> Check:
    return Check.model_validate(msgspec.json.decode(fields))


def run_checks(checks: Iterable[CompiledCheck | _OwnCheck], scope: CaseScope) -> tuple[list[str], list[str], bool]:
    """The failures, the errors, and whether the output was unfit for a check."""
    failures, errors, unfit = [], [], False
    for check in checks:
        try:
            if (failure := check.failure(scope)) is not None:
                failures.append(f"{check.type}: {failure}")
        except UnfitError as error:
            failures.append(f"{check.type}: {error}")
            unfit = True
        except MeasurementError as error:
            errors.append(f"{check.type}: {error}")
    return failures, errors, unfit


def _from_case(check: Check, _value: None) -> Test:
    def test(scope: CaseScope) -> Finding:
        if not (own := scope.case.checks):
            raise MeasurementError("the case has no checks; add some, or leave it out with the evaluator's select")
        failures, errors, unfit = run_checks(map(_OwnCheck, own), scope)
        if unfit:
            raise UnfitError("; ".join(failures))
        if errors and (check.negate or not failures):
            raise MeasurementError("; ".join(errors))
        return not failures, lambda: "; ".join(failures) or f"the case's {plural(len(own), 'check')} held"

    return test


# Each makes a test from the check and its value. It raises MeasurementError if the value cannot be used.
_TESTS: dict[str, Callable[[Check, Any], Test]] = {
    "equals": values.equals,
    "contains": values.contains,
    "regex": values.regex,
    "number": values.number,
    "pii": values.pii,
    "json": structure.is_json,
    "jsonSchema": structure.json_schema,
    "cel": structure.cel,
    "toolCalls": actions.tool_calls,
    "state": actions.state,
    "fromCase": _from_case,
}
_VALUELESS = ("json", "pii", "fromCase")
