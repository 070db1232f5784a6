"""Exported OpenTelemetry traces, a row for each. A trace's spans may be anywhere in the file."""

from collections.abc import Iterator
from typing import Any

from evalops.datasets import limits
from evalops.datasets.readers.json_rows import values_in
from evalops.datasets.readers.rows import Reading, RowError, Rows
from evalops.text import plural
from evalops.traces.cases import row_of
from evalops.traces.grouping import Grouping
from evalops.traces.otlp_json import from_value


def read(reading: Reading) -> Rows:
    return Rows(_rows(reading), "trace")


def _rows(reading: Reading) -> Iterator[tuple[int, Any]]:
    with Grouping() as grouping:
        for line, value in values_in(reading, limits.MAX_EXPORT_BYTES):
            try:
                spans = list(from_value(value))
                if not all(span.trace and span.id for span in spans):
                    raise ValueError("a span lacks a valid traceId or spanId, in hexadecimal or base64")
                grouping.add(spans)
            except (ValueError, RecursionError) as error:
                raise RowError(f"line {line}", str(error)) from None
        number, found = 0, False
        for number, trace in enumerate(grouping.traces(), 1):
            if row := row_of(span for _, span in trace):
                found = True
                yield number, row
    if not found:
        raise ValueError(f"it holds {plural(number, 'trace')}, and no span has gen_ai or OpenInference attributes")
