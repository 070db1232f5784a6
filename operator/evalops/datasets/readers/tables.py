"""A grid of text cells as rows: where its header is, and what stands under it."""

from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice
from typing import NamedTuple

from evalops.datasets import limits
from evalops.datasets.mapping import fold
from evalops.datasets.readers.rows import FENCED, Reading, RowError
from evalops.text import plural, quote

Grid = Iterable[tuple[int, list[str]]]

# How far down a header is looked for.
TOP = 50


class Header(NamedTuple):
    """The better of two is the greater."""

    names_content: bool
    filled: int
    index_of_row: int


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def is_empty(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def top_of(grid: Iterable[list[str]]) -> list[list[str]]:
    return list(islice(dropwhile(is_empty, grid), TOP))


def find_header(top: list[list[str]], content_columns: frozenset[str]) -> Header:
    """The first row that names an input or output column. Titles and export details stand above it."""
    rows = [Header(not content_columns.isdisjoint(map(fold, cells)), _filled(cells), n) for n, cells in enumerate(top)]
    above = 0
    for row, below in zip(rows, [*rows[1:], None], strict=False):
        # Group names above the header may also say "Input", and so may a cell below it.
        is_groups = below and below.names_content and below.filled > row.filled
        if row.names_content and row.filled > above and not is_groups:
            return row
        above = max(above, row.filled) if row.filled else 0
    widest = max((row.filled for row in rows), default=0)
    return next((row._replace(names_content=False) for row in rows if 2 * row.filled > widest), Header(False, 0, 0))


def under_header(grid: Grid, reading: Reading, unit: str) -> Iterator[tuple[int, dict[str, str]]]:
    rows = dropwhile(lambda row: is_empty(row[1]), grid)
    if not (top := list(islice(rows, TOP))):
        return
    columns = reading.spec.columns
    if top[0][1][0].startswith("```") and not columns:
        raise RowError(f"{unit} {top[0][0]}", FENCED)
    start = 0 if columns else find_header([cells for _, cells in top], reading.content_columns).index_of_row
    number, header = top[start]
    if columns and list(map(fold, header)) != list(map(fold, columns)):
        header, start = columns, -1
    names = _names(header, f"{unit} {number}")
    named = max(n for n, cell in enumerate(header, 1) if cell.strip())
    for number, cells in chain(top[start + 1 :], rows):
        if is_empty(cells) or (cells == header and named > 1):  # files that were joined repeat their header
            continue
        if len(cells) != len(names):
            if len(cells) < named or not is_empty(cells[len(names) :]):
                raise RowError(f"{unit} {number}", _ragged(len(cells), named))
            cells = cells + [""] * (len(names) - len(cells))
        yield number, dict(zip(names, cells, strict=False))


def _names(header: list[str], place: str) -> list[str]:
    if _filled(header[limits.MAX_COLUMNS :]):
        raise RowError(place, f"a table may have {limits.MAX_COLUMNS:,} columns, and this has more; remove some")
    names = [cell.strip() or f"column {n}" for n, cell in enumerate(header[: limits.MAX_COLUMNS], 1)]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise RowError(
            place, f"two columns are named {quote(twice)}; rename one, or set `columns` if this is no header"
        )
    return names


def _ragged(cells: int, columns: int) -> str:
    fix = "add the missing separators, or put quotes" if cells < columns else "put quotes"
    return (
        f"the row has {plural(cells, 'cell')} and the table has {plural(columns, 'column')}; "
        f"{fix} round text that holds a separator or a line break"
    )
