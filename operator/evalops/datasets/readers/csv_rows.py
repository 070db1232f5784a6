"""CSV and TSV, as spreadsheets and scripts save them."""

import codecs
import csv
import io
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import IO, Any

from evalops.datasets import limits
from evalops.datasets.readers.encoding import encoding_of
from evalops.datasets.readers.rows import Reading, RowError, Rows, has_too_many, text_of
from evalops.datasets.readers.tables import TOP, find_header, top_of, under_header

_HEAD = 200_000

csv.field_size_limit(limits.MAX_CASE_BYTES)


def read(reading: Reading) -> Rows:
    file = reading.file
    encoding = codecs.lookup(reading.spec.encoding or encoding_of(file)).name
    dialect = _dialect(text_of(file, encoding, "").read(_HEAD), reading)
    if has_too_many(b"\n", file):  # cells may hold line breaks, so only its rows can tell
        deque(_records(text_of(file, encoding, ""), dialect), maxlen=0)
    rows = under_header(_records(text_of(file, encoding, ""), dialect), reading, "line")
    return Rows(rows, cells=True, encoding=None if encoding.startswith("utf") else encoding)


def _dialect(head: str, reading: Reading) -> dict[str, Any]:
    """The separator is the one that makes the best header. Counting separators is misled by those within text."""
    quoting: Any = csv.QUOTE_MINIMAL if reading.spec.quoting else csv.QUOTE_NONE

    def header_with(delimiter: str) -> tuple[tuple[bool, int], list[str]]:
        records = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, quoting=quoting)
        top = top_of(records) or [[]]
        if columns := reading.spec.columns:
            return (len(top[0]) == len(columns), 0), []
        header = find_header([[cell.strip(' "') for cell in cells] for cells in top], reading.content_columns)
        return header[:2], top[header.index_of_row]

    headers = {delimiter: header_with(delimiter) for delimiter in ("\t,;|" if reading.format == "tsv" else ",;\t|")}
    delimiter = max(headers, key=lambda delimiter: headers[delimiter][0])
    # Spaces after separators are padding only if the header has them too. Otherwise they may be a program's indent.
    later_names = headers[delimiter][1][1:]
    padded = bool(later_names) and all(name.startswith(" ") for name in later_names)
    return {"delimiter": delimiter, "quoting": quoting, "skipinitialspace": padded, "strict": True}


def _records(text: IO[str], dialect: dict[str, Any]) -> Iterator[tuple[int, list[str]]]:
    start, size = 1, 0

    def lines() -> Iterator[str]:
        nonlocal size
        for line in iter(partial(text.readline, limits.MAX_CASE_BYTES + 1), ""):
            size += len(line)
            if size > limits.MAX_CASE_BYTES:
                raise RowError(f"line {start}", f"{limits.TOO_LARGE}, or close its quotation mark")
            yield line

    reader = csv.reader(lines(), **dialect)
    try:
        for cells in islice(reader, limits.MAX_ROWS + TOP):
            yield start, cells
            start, size = reader.line_num + 1, 0
        if next(reader, None) is not None:
            raise ValueError(limits.TOO_MANY)
    except csv.Error:
        raise RowError(
            f"line {start}",
            "a cell opens with a quotation mark and does not end with one. Close it, and double the marks within it; "
            "if the file's quotation marks are all ordinary text, set quoting: false",
        ) from None
