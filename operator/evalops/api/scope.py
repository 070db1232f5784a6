"""What templates and conditions see of a case and its answer."""

from typing import Any

import msgspec

from evalops.api.records import Answer, Case
from evalops.errors import MeasurementError
from evalops.text import as_text

NO_VALUE = "(none)"


class CaseScope:
    """Builds each variable when it is read. One that has no value raises KeyError."""

    __slots__ = ("answer", "case", "dataset", "purpose")

    def __init__(self, case: Case, dataset: str, purpose: str | None, answer: Answer | None = None) -> None:
        self.case = case
        self.dataset = dataset
        self.purpose = purpose
        self.answer = answer

    def __getitem__(self, name: str) -> Any:
        if name == "case":
            return self._case_fields()
        if name == "json" and self.answer and self.answer.output is not None:
            try:
                return msgspec.json.decode(self.answer.output)
            except (msgspec.DecodeError, RecursionError):
                raise KeyError(name) from None
        value = getattr(self.case if name in ("input", "expected", "context") else self.answer, name, None)
        if value is None:
            raise KeyError(name)
        return msgspec.to_builtins(value) if isinstance(value, msgspec.Struct) else value

    def output(self) -> str:
        if self.answer is None or self.answer.output is None:
            raise MeasurementError("the answer has no output")
        return self.answer.output

    def _case_fields(self) -> dict[str, Any]:
        case = self.case
        fields = {
            "id": case.id,
            "context": case.context,
            "tags": case.tags,
            "scenario": case.scenario,
            "risk": case.risk,
            "state": case.state,
            "turns": msgspec.to_builtins(case.turns) if case.turns else [],
            "metadata": case.metadata,
            "dataset": self.dataset,
            "purpose": self.purpose,
        }
        if case.input is not None:
            fields["input"] = case.input
        if case.expected is not None:
            fields["expected"] = case.expected
        return fields

    def values_of(self, field: str) -> list[str]:
        """The slices that the case is in, by a field such as `risk` or `metadata.team`. A list counts for each item."""
        value: Any = self._case_fields()
        for step in field.removeprefix("case.").split("."):
            value = value.get(step) if isinstance(value, dict) else None
        items = value if isinstance(value, list) else [value]
        return list(dict.fromkeys(as_text(item) for item in items if item not in (None, ""))) or [NO_VALUE]
