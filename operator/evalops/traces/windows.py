"""The stored traces that ended within a stretch of time, as rows."""

import math
from collections.abc import Iterator

from evalops.api.fields import RISKS
from evalops.traces.archive import Archive
from evalops.traces.cases import Row, row_of
from evalops.traces.grouping import Grouping
from evalops.traces.spans import Span, highest

ROOTLESS_SECONDS = 600  # a trace whose root has not come is taken to be under way for this long after its last span
_SKEW_SECONDS = 300


def _is_root(span: Span) -> bool:
    return bool(span.id) and (span.remote or not span.parent)


def _ended(trace: list[tuple[float, Span]]) -> float:
    """By the sender's clock, so that an old backlog is not taken for fresh data, but no later than it arrived."""
    roots = [each for each in trace if each[1].id and not each[1].parent] or [e for e in trace if _is_root(e[1])]
    if roots:
        _, root = min(roots, key=lambda each: each[1].start)
        return min(root.end / 1e9, *(arrived for arrived, span in roots if span.id == root.id))
    return max(min(span.end / 1e9, arrived) for arrived, span in trace) + ROOTLESS_SECONDS


def _row(spans: list[Span]) -> Row | None:
    real, marks = [span for span in spans if span.id], [span for span in spans if not span.id]
    if not real:
        return None
    if dropped_at := highest(*(mark.risk for mark in marks)):
        risk = highest(*(span.risk for span in real)) or dropped_at
        if RISKS.index(risk) <= RISKS.index(dropped_at):
            return None
    return row_of(real, is_whole=not marks)


def rows_in(archive: Archive, namespace: str, start: float, end: float) -> Iterator[Row]:
    since = earliest = start - ROOTLESS_SECONDS - _SKEW_SECONDS
    with Grouping() as grouping:
        for arrived, lines in archive.commits(namespace, since, math.inf):
            grouping.add(spans := list(lines), arrived)
            begun = (span.start / 1e9 for span in spans if _is_root(span) and span.start and span.end / 1e9 >= start)
            earliest = min(earliest, min(begun, default=math.inf) - _SKEW_SECONDS)
        for arrived, lines in archive.commits(namespace, earliest, since):  # the first spans of long traces
            grouping.add(lines, arrived)
        for trace in grouping.traces():
            if start <= _ended(trace) < end and (row := _row([span for _, span in trace])):
                yield row
