"""A run made ready for paging and searching."""

import threading
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from evalops.analysis.table import Mask
from evalops.errors import InputError
from evalops.reports.cards import Card, Cards, detail
from evalops.reports.overview import Overview, overview_of
from evalops.reports.subject import Subject
from evalops.reports.survey import Survey
from evalops.viewer.shelf import Shelf

PAGE = 50


class Query(msgspec.Struct):
    group: str = "all"
    cluster: int | None = None
    by: str | None = None
    slice: str | None = None
    search: str = ""
    offset: int = 0


class RunIndex:
    """Making one reads the run and its baseline. Methods block, and are thread-safe."""

    def __init__(self, run: Subject, baseline: Subject | None) -> None:
        self._now = Shelf(run.plan.results)
        self._before = Shelf(baseline.plan.results if baseline else 0)
        self._survey = Survey(run, baseline, self._now.add, self._before.add)
        self._now.seal()
        self._before.seal()
        self._cards, self._lock = Cards(run.plan), threading.Lock()
        self._searched = "", self._survey.groups["all"]
        self._overview: Overview | None = None
        self.is_whole = all(each.ending for each in (run, baseline) if each)

    def overview(self) -> Overview:
        """Approvals can change it after the results are final."""
        with self._lock:
            run = self._survey.run
            if self._overview is None or not run.is_final:
                self._survey.run = replace(run)  # without the decisions that it remembers
                self._overview = overview_of(self._survey)
            return self._overview

    def page(self, query: Query) -> dict[str, Any]:
        survey = self._survey
        if query.group not in survey.groups or query.by not in (None, *survey.fields) or query.offset < 0:
            raise InputError("this run has no such filter or page")
        with self._lock:
            rows = survey.order[self._kept(query)[survey.order]]
            shown = rows[query.offset : query.offset + PAGE].tolist()
            return {"total": len(rows), "lines": [self._cards.line(self._now.get(row), survey) for row in shown]}

    def _kept(self, query: Query) -> Mask:
        survey = self._survey
        kept = survey.groups[query.group]
        if query.cluster is not None:
            kept = kept & (survey.cluster == query.cluster)
        if query.by is not None:
            within = np.zeros_like(kept)
            within[next((rows for name, rows in survey.slices(query.by) if name == query.slice), [])] = True
            kept = kept & within
        if query.search:
            if self._searched[0] != query.search:
                self._searched = query.search, self._now.holding(query.search)
            kept = kept & self._searched[1]
        return kept

    def result(self, row: int) -> Card:
        if not 0 <= row < self._survey.table.size:
            raise InputError(f"this run has no result {row}")
        with self._lock:
            result, beside = self._now.get(row), int(self._survey.counterpart[row])
            before = detail(self._before.get(beside)) if beside >= 0 else None
        return {**self._cards.line(result, self._survey), "now": detail(result), "before": before}
