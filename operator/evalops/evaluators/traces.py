"""Reading what a target did."""

from typing import Any, Literal

from pydantic.alias_generators import to_camel

from evalops.api.scope import CaseScope
from evalops.errors import MeasurementError


class TurnScope(CaseScope):
    """One turn under `eachTurn`. The turns before it have been judged already."""

    __slots__ = ()


def reported(scope: CaseScope, part: Literal["tool_calls", "retrieved", "state"]) -> Any:
    """A part of the trace that was not reported differs from an empty one."""
    trace = scope.answer.trace if scope.answer else None
    if (value := getattr(trace, part, None)) is None:
        raise MeasurementError(f"the answer has no trace.{to_camel(part)}; the target must report it, even if empty")
    return value
