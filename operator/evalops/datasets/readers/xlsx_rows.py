"""Excel workbooks. Every cell is read as text, so a sheet gives the same cases as the CSV saved from it."""

import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from evalops.datasets import limits
from evalops.datasets.readers.rows import Reading, Rows
from evalops.datasets.readers.tables import find_header, top_of, under_header
from evalops.text import quote

_FILLED_CELL = re.compile(rb"<(?:\w+:)?c\s[^<>]*?\br=[\"']([A-Z]{1,3})(\d{1,10})[\"'][^<>]*(?<!/)>")
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def read(reading: Reading) -> Rows:
    try:
        _inspect(reading.file)
        reading.file.seek(0)
        sheet = _choose(CalamineWorkbook.from_filelike(reading.file), reading)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise ValueError(f"it cannot be read as an xlsx workbook ({error}); save it again from Excel") from None
    unit = f"sheet {quote(sheet.name)}, row"
    return Rows(under_header(enumerate(_grid(sheet), 1), reading, unit), unit, cells=True)


def _inspect(file: IO[bytes]) -> None:
    """What calamine would not tell, or only after it had taken the memory."""
    packed = file.seek(0, io.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
        if (size := sum(part.file_size for part in parts)) > limits.MAX_WORKBOOK_BYTES:
            raise ValueError(
                f"a workbook may unpack to {limits.MAX_WORKBOOK_BYTES // limits.MIB} MiB, and this is larger; "
                "save the sheet as CSV"
            )
        limits.check_expansion(size, packed)
        for part in parts:
            with archive.open(part) as stream:
                xml = stream.read(part.file_size)  # fails its checksum if the stated size is false
            if formula := _UNCALCULATED.search(xml):
                raise ValueError(
                    f"cell {formula[1].decode()} holds a formula with no saved result; "
                    "open the workbook in Excel and save it, or write the cell as text"
                )
            _check_extent(xml)


def _check_extent(xml: bytes) -> None:
    """A sheet is loaded as a full rectangle, however few of its cells are filled."""
    columns, height = {b""}, 0
    for cell in _FILLED_CELL.finditer(xml):
        columns.add(cell[1])
        height = max(height, int(cell[2]))
    last = max(columns, key=lambda letters: (len(letters), letters))
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last)))
    if width * height > limits.MAX_SHEET_CELLS:
        raise ValueError(
            f"a sheet may span {limits.MAX_SHEET_CELLS:,} cells, and one reaches column {last.decode()} and "
            f"row {height:,}; delete any stray cell there, or save the sheet as CSV"
        )


def _choose(workbook: CalamineWorkbook, reading: Reading) -> CalamineSheet:
    def load(name: str) -> CalamineSheet:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)

    def holds_cases(name: str) -> bool:
        top = top_of(_grid(load(name)))
        return bool(top) if reading.spec.columns else find_header(top, reading.content_columns).names_content

    if wanted := reading.spec.sheet:
        if wanted not in workbook.sheet_names:
            raise ValueError(
                f"there is no sheet {quote(wanted)}; set `sheet` to one of {quote(workbook.sheet_names, 400)}"
            )
        return load(wanted)
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if not names:
        raise ValueError("it has no visible sheet; set `sheet` to the one that holds the cases")
    found = list(filter(holds_cases, names)) if len(names) > 1 else names
    if len(found) > 1:
        raise ValueError(f"several sheets hold cases: {quote(found, 400)}. Set `sheet`, with one Dataset for each")
    return load((found or names)[0])


def _grid(sheet: CalamineSheet) -> Iterator[list[str]]:
    """From row 1. A value merged down several rows, such as a scenario or a risk, belongs to each of them."""
    if sheet.start is None:
        return
    left = sheet.start[1]
    merges: dict[int, list[tuple[int, int]]] = {}
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        merges.setdefault(first, []).append((column - left, last))
    merged: dict[int, tuple[int, str]] = {}
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for number, values in enumerate(rows):
        cells = [value if type(value) is str else _text(value) for value in values]
        if merged and any(cells):
            merged = {column: merge for column, merge in merged.items() if merge[0] >= number}
            for column, (_, text) in merged.items():
                cells[column] = text
        for column, last in merges.get(number, ()):
            if last > number and 0 <= column < len(cells):
                merged[column] = (last, cells[column])
        yield cells


def _text(value: Any) -> str:
    match value:
        case bool():
            return "TRUE" if value else "FALSE"
        case float():
            return format(Decimal(f"{value:.15g}"), "f")  # Excel shows 15 digits
        case CellError():
            return value.value
        case datetime.datetime() if value.time() == datetime.time():
            return str(value.date())
    return str(value)
