"""What every reader gives, and what the text formats share."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

from evalops.api.dataset import DatasetSpec
from evalops.datasets import limits
from evalops.datasets.mapping import fold

NOT_TEXT = "this is not valid text in the file's encoding; save the file as UTF-8, or set the Dataset's `encoding`"
FENCED = "this is a Markdown code fence; remove it, and the one at the end"
_WRAPPERS = ("cases", "data", "examples", "samples", "tests", "rows", "records", "items")


@dataclass(frozen=True)
class Reading:
    """A seekable, unpacked file, and what is known of it."""

    file: IO[bytes]
    format: str
    spec: DatasetSpec
    content_columns: frozenset[str]

    def unicode_text(self) -> IO[str]:
        """From the start, for JSON and YAML, whose specifications allow only Unicode."""
        return text_of(self.file, self.spec.encoding or json.detect_encoding(head_of(self.file, 4)))


@dataclass(frozen=True)
class Rows:
    numbered: Iterator[tuple[int, Any]]
    unit: str = "line"  # what the numbers count
    cells: bool = False  # whether the values are a table's cells, in which empty text is no value
    encoding: str | None = None  # unless it is Unicode


class RowError(ValueError):
    """A fault at a place. A plain ValueError from a reader is a fault of the whole file."""

    def __init__(self, place: str, message: str) -> None:
        super().__init__(message)
        self.place = place


class _Text(io.TextIOWrapper):
    def close(self) -> None:
        """The file is the caller's, and may be read again."""


def head_of(file: IO[bytes], size: int) -> bytes:
    file.seek(0)
    head = file.read(size)
    file.seek(0)
    return head


def text_of(file: IO[bytes], encoding: str, newline: str | None = None) -> IO[str]:
    """A bad byte becomes a surrogate, which no case can store. So it is reported with its row, not its buffer."""
    file.seek(0)
    return _Text(file, encoding, "surrogateescape", newline)


def has_too_many(mark: bytes, file: IO[bytes]) -> bool:
    """A quick count of a byte that each row has, so that a file past the limit is refused before its rows are read."""
    if file.seek(0, io.SEEK_END) <= limits.MAX_ROWS:
        return False
    file.seek(0)
    return sum(chunk.count(mark) for chunk in iter(partial(file.read, 1 << 16), b"")) > limits.MAX_ROWS


def unwrapped(value: Any, content_columns: frozenset[str]) -> list[Any]:
    """The rows in a file's only value, which is one row or something like `{"version": 2, "cases": [...]}`."""
    if isinstance(value, dict) and content_columns.isdisjoint(map(fold, value)):
        lists = [value[key] for key in _WRAPPERS if isinstance(value.get(key), list)]
        if len(lists) == 1:
            return list(lists[0])
    return [value]
