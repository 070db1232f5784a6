"""What all checks share: where the value comes from, `extract` and `negate`."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from evalops.api.checks import Check
from evalops.api.fields import ANSWER_NAMES
from evalops.api.scope import CaseScope
from evalops.errors import MeasurementError
from evalops.evaluators.checks import structure, values
from evalops.evaluators.checks.finding import Test
from evalops.expressions.patterns import compile_pattern
from evalops.expressions.templates import compile_tree, has_templates
from evalops.text import as_text, quote

# Each makes a test from the check and its value. It raises MeasurementError if the value cannot be used.
_TESTS: dict[str, Callable[[Check, Any], Test]] = {
    "equals": values.equals,
    "contains": values.contains,
    "regex": values.regex,
    "number": values.number,
    "json": structure.is_json,
    "jsonSchema": structure.json_schema,
    "cel": structure.cel,
}
_VALUELESS = ("json",)


class CompiledCheck:
    """Raises MeasurementError at once for a fixed value that no case could use."""

    def __init__(self, check: Check) -> None:
        self.type = check.type
        self._check = check
        self._extract = compile_pattern(check.extract, check.ignore_case) if check.extract else None
        self._fixed: Test | None = None
        self._render = None
        if check.type in _VALUELESS:
            if check.value is not None:
                raise MeasurementError(f"a check of type {check.type} takes no value")
            self._fixed = _TESTS[check.type](check, None)
        elif check.type != "cel" and has_templates(check.value):
            self._render = compile_tree(check.value, ANSWER_NAMES)
        elif check.value is not None or check.type == "cel":
            self._fixed = self._test_for(check.value)

    def failure(self, scope: CaseScope) -> str | None:
        """Why the check fails, or None if it holds."""
        test = self._fixed or self._test_for(self._render(scope) if self._render else scope.case.expected)
        if self._extract and scope.answer:
            part = self._extract.extract(scope.output())
            if part is None:
                return f"nothing in the output matches extract {quote(self._check.extract)}"
            scope = CaseScope(scope.case, scope.dataset, scope.purpose, replace(scope.answer, output=part))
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
        part = compile_pattern(source, self._check.ignore_case).extract(as_text(value))
        if part is None:
            raise MeasurementError(f"nothing in {quote(value)} matches extractValue {quote(source)}")
        return part
