"""Cases as a table, in which no cell is a formula."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import msgspec

from evalops.api.records import Case
from evalops.datasets.mapping import is_field_name
from evalops.errors import InputError
from evalops.text import as_text, quote

Cases = Callable[[], Iterable[Case]]  # read twice: for the columns, then for the cells

_FORMULA = re.compile(r"(?![-+]?[\d.,]+\Z)(\s*[-=+@＝＋－＠]|[\t\r])")
_MAX_METADATA_COLUMNS = 200
_XLSX_ROWS, _XLSX_CELL = 1_048_576, 32_767


def _cells(case: Case, spread: bool) -> dict[str, Any]:
    """Metadata gets columns of its own where they will be read back as the same metadata."""
    cells: dict[str, Any] = msgspec.to_builtins(case)
    if spread and case.metadata:
        rest = {name: value for name, value in cells.pop("metadata").items() if not _fits_a_column(name, value)}
        cells |= {name: value for name, value in case.metadata.items() if name not in rest}
        cells |= {"metadata": rest} if rest else {}
    return cells


def _fits_a_column(name: str, value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip()) and name == name.strip() != "" and not is_field_name(name)


def _table(cases: Cases) -> Iterator[list[str]]:
    used: dict[str, None] = {}
    spread = True
    for case in cases():
        used.update(dict.fromkeys(_cells(case, spread)))
        spread = spread and len(used) <= _MAX_METADATA_COLUMNS
    own = [name for name in Case.__struct_encode_fields__ if name in used or (name == "metadata" and not spread)]
    columns = own + [name for name in used if spread and name not in own]
    yield columns
    for case in cases():
        cells = _cells(case, spread)
        yield [as_text(cells[column]) if column in cells else "" for column in columns]


def write_csv(cases: Cases, file: IO[bytes]) -> None:
    write_rows(_table(cases), file)


def write_rows(rows: Iterable[Iterable[object]], file: IO[bytes]) -> None:
    """With a byte-order mark, by which Excel knows UTF-8, and an apostrophe before what it would run as a formula."""
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows
    )
    text.detach()


def write_xlsx(cases: Cases, file: IO[bytes]) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as workbook:
        sheet, as_typed = workbook.add_worksheet("cases"), workbook.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        for number, row in enumerate(_table(cases)):
            if number >= _XLSX_ROWS or max(map(len, row)) > _XLSX_CELL:
                raise InputError(
                    f"case {quote(row[0])} does not fit in Excel, which holds {_XLSX_ROWS:,} rows and "
                    f"{_XLSX_CELL:,} characters a cell; export JSON Lines or CSV"
                )
            for column, cell in enumerate(row):
                if cell.startswith("<r>") and cell.endswith("</r>"):  # xlsxwriter would take it for its own markup
                    sheet.write_rich_string(number, column, cell[:1], cell[1:2], cell[2:], as_typed)
                elif cell:
                    sheet.write_string(number, column, cell, as_typed)
