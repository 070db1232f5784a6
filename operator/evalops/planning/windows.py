"""Turns each window of traces into cases at a run's start, so that the run is pinned to them like any other."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

from evalops.api.base import timestamp
from evalops.api.fields import CASE_NAMES, seconds
from evalops.api.plan import Inputs, PinnedDataset
from evalops.api.records import Case
from evalops.api.scope import CaseScope
from evalops.api.traces import TraceSource, Window
from evalops.datasets import limits
from evalops.datasets.ingest import ingest_cases
from evalops.datasets.mapping import Mapping
from evalops.errors import InputError
from evalops.expressions import ExpressionError
from evalops.expressions.conditions import compile_condition
from evalops.store.evidence import Evidence
from evalops.traces.archive import Archive
from evalops.traces.windows import rows_in

_UNREADABLE = "(this trace could not be read)"


def with_windows(inputs: Inputs, evidence: Evidence, rescored: Inputs | None = None) -> Inputs:
    """A run that rescores another keeps that run's windows. Raises InputError for an empty one."""
    now = time.time()
    earlier = {pin.name: pin for pin in (rescored.datasets if rescored else ()) if pin.window}

    def pinned(pin: PinnedDataset) -> PinnedDataset:
        if pin.traces is None or pin.window:
            return pin
        if pin.name in earlier:
            return pin.model_copy(update={"digest": earlier[pin.name].digest, "window": earlier[pin.name].window})
        return _take(pin, pin.traces, evidence, now)

    return inputs.model_copy(update={"datasets": list(map(pinned, inputs.datasets))})


def _case(row: dict[str, Any], mapping: Mapping) -> Case:
    """One odd trace must neither stop a monitor nor slip past it, so it is left with no answer, and errs."""
    try:
        case = mapping.case(row)
        if len(msgspec.json.encode(case)) <= limits.MAX_CASE_BYTES and not limits.is_too_deep(row):
            return case
    except (ValueError, RecursionError):
        pass
    labels = {name: row[name] for name in ("risk", "scenario", "metadata") if name in row}
    return Case(row["id"], _UNREADABLE, **labels)


def _take(pin: PinnedDataset, source: TraceSource, evidence: Evidence, now: float) -> PinnedDataset:
    end = now - seconds(source.settle)
    start = end - seconds(source.window)
    condition = compile_condition(source.where, CASE_NAMES) if source.where else None
    mapping, traces, rated, feedback = Mapping({}, cells=False), 0, 0, 0.0

    def cases() -> Iterator[Case]:
        nonlocal traces, rated, feedback
        for row in rows_in(Archive(evidence.store), evidence.path, start, end):
            traces, case = traces + 1, _case(row, mapping)
            try:
                if condition and not condition.holds(CaseScope(case, pin.name, pin.purpose)):
                    continue
            except ExpressionError as error:
                place = f"Dataset {pin.name}: source.traces.where, on trace {case.id}"
                raise InputError(f"{place}: {error}; make it hold or not for every trace, as with has()") from None
            if "feedback" in case.metadata:
                rated, feedback = rated + 1, feedback + case.metadata["feedback"]
            yield case

    try:
        digest = ingest_cases(cases(), evidence)
    except ValueError as error:
        raise InputError(f"Dataset {pin.name}: {error}, by a shorter window or by sampling") from None
    if digest is None:
        period = " to ".join(timestamp(datetime.fromtimestamp(moment, UTC)) for moment in (start, end))
        cause = f"where keeps none of its {traces:,}" if traces else "check that the application exports them here"
        raise InputError(f"Dataset {pin.name} has no traces from {period}; {cause}")
    window = Window(definition=pin.digest, start=start, end=end, feedback=feedback / rated if rated else None)
    return pin.model_copy(update={"digest": digest, "window": window})
