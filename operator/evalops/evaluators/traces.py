"""Reading a trace, in which a part that was not reported differs from an empty one."""

from typing import Any, Literal

from pydantic.alias_generators import to_camel

from evalops.api.scope import CaseScope
from evalops.errors import MeasurementError


def reported(scope: CaseScope, part: Literal["tool_calls", "retrieved", "state"]) -> Any:
    trace = scope.answer.trace if scope.answer else None
    if (value := getattr(trace, part, None)) is None:
        raise MeasurementError(f"the answer has no trace.{to_camel(part)}; the target must report it, even if empty")
    return value
