"""What an agent reports of its own answer. Only its output, trace and usage are read, so it can set no outcome."""

from typing import Any

from evalops.api.records import Answer, Trace
from evalops.errors import MeasurementError
from evalops.text import as_text
from evalops.transcripts import read_trace, read_usage


def checked_trace(value: Any) -> Trace:
    try:
        return read_trace(value)
    except ValueError as error:
        raise MeasurementError(f"the target's trace cannot be read: {error}") from None


def reported_answer(output: Any, trace: Any, usage: Any) -> Answer:
    if output is None:
        raise MeasurementError("the target's output is null")
    try:
        counted = None if usage is None else read_usage(usage)
    except ValueError as error:
        raise MeasurementError(f"the target's usage cannot be read: {error}") from None
    return Answer(as_text(output), None if trace is None else checked_trace(trace), counted)
