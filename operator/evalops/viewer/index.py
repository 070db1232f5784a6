"""A run made ready for paging and searching. Its text lies in a temporary file, and only its columns in memory."""

import sqlite3
import threading
from typing import Any

import msgspec
import numpy as np

from evalops.analysis.table import Mask
from evalops.api.records import Result
from evalops.errors import InputError, UnavailableError
from evalops.reports.cards import Card, Cards, detail, searched_text
from evalops.reports.overview import overview_of
from evalops.reports.subject import Subject
from evalops.reports.survey import Survey
from evalops.store.evidence import decode_result

PAGE = 50
_PENDING_BYTES = 2 << 20
_encode = msgspec.json.Encoder().encode


class Query(msgspec.Struct):
    group: str = "all"
    cluster: int | None = None
    by: str | None = None
    slice: str | None = None
    search: str = ""
    offset: int = 0


class Shelf:
    """Results by their row. SQLite deletes a nameless database's file at once, so no exit leaves it behind."""

    def __init__(self, size: int, searchable: bool) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; CREATE TABLE results (body BLOB); CREATE TABLE texts (seq INTEGER, words BLOB)"
        )
        self._searchable = searchable
        # Rows are appended as they come: to insert them by `seq` would scatter the writes.
        self._places = np.zeros(size, np.uint32)
        self._count = self._pending_bytes = 0
        self._bodies: list[tuple[bytes]] = []
        self._texts: list[tuple[int, bytes]] = []

    def add(self, result: Result) -> None:
        self._count += 1
        self._places[result.seq] = self._count
        self._bodies.append((body := _encode(result),))
        if self._searchable:
            self._texts.append((result.seq, searched_text(result).encode()))
        self._pending_bytes += len(body)
        if self._pending_bytes > _PENDING_BYTES:
            self.flush()

    def flush(self) -> None:
        try:
            with self._database:
                self._database.executemany("INSERT INTO results VALUES (?)", self._bodies)
                self._database.executemany("INSERT INTO texts VALUES (?, ?)", self._texts)
        except sqlite3.OperationalError as error:
            raise UnavailableError(f"the run cannot be indexed: {error}; set TMPDIR to a folder with room") from None
        self._bodies, self._texts, self._pending_bytes = [], [], 0

    def get(self, row: int) -> Result:
        found = self._database.execute("SELECT body FROM results WHERE rowid = ?", (int(self._places[row]),))
        return decode_result(found.fetchone()[0])

    def holding(self, text: str) -> Mask:
        found = self._database.execute("SELECT seq FROM texts WHERE instr(words, ?)", (text.lower().encode(),))
        kept = np.zeros(len(self._places), np.bool_)
        kept[np.fromiter((seq for (seq,) in found), np.int32)] = True
        return kept


class RunIndex:
    """Making one reads the run and its baseline. Methods block, and are thread-safe."""

    def __init__(self, run: Subject, baseline: Subject | None) -> None:
        self._now = Shelf(run.plan.results, searchable=True)
        self._before = Shelf(baseline.plan.results if baseline else 0, searchable=False)
        self._survey = Survey(run, baseline, self._now.add, self._before.add)
        self._now.flush()
        self._before.flush()
        self._cards, self._lock = Cards(run.plan), threading.Lock()
        self._searched = "", self._survey.groups["all"]
        self.overview = overview_of(self._survey)
        self.final = run.is_final and (baseline is None or baseline.ending is not None)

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
