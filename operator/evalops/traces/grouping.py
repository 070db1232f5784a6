"""Brings each trace's spans together on disk, so that memory holds one trace at a time."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Self

import msgspec

from evalops.traces.spans import Span

decode_span = msgspec.json.Decoder(Span).decode


class Grouping:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # a temporary file, which goes when it is closed
        self._database.execute("CREATE TABLE spans (trace TEXT, arrived REAL, line BLOB)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def add(self, spans: Iterable[Span], arrived: float = 0) -> None:
        rows = ((span.trace, arrived, msgspec.json.encode(span)) for span in spans)
        self._database.executemany("INSERT INTO spans VALUES (?, ?, ?)", rows)

    def traces(self) -> Iterator[list[tuple[float, Span]]]:
        """In the order of their ids, each span with the time at which it arrived."""
        self._database.execute("CREATE INDEX by_trace ON spans (trace)")
        for _, rows in groupby(self._database.execute("SELECT * FROM spans ORDER BY trace"), itemgetter(0)):
            yield [(arrived, decode_span(line)) for _, arrived, line in rows]
