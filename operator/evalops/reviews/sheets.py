"""A reviewer's answers as a spreadsheet, and the labels read back from it."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from evalops.analysis.calibration import label_of
from evalops.api.dataset import DatasetSpec, Source
from evalops.api.records import Answer, Case
from evalops.datasets.export import write_rows
from evalops.datasets.mapping import fold
from evalops.datasets.readers import open_data, read_rows
from evalops.datasets.readers.rows import RowError
from evalops.reviews.desk import Desk, Mark, is_withheld
from evalops.text import as_text, quote

_COLUMNS = ("item", "label", "reason", "rubric", "input", "expected", "output", "context", "trace", "case", "evaluator")
_CELL = 16_000  # Excel breaks a row at 32,767 UTF-16 units, and a character may take two
_CUT = "… [cut short here; `evalops results` has all of it]"


def _item(desk: Desk, place: int) -> str:
    """Unlike a case's id, no spreadsheet takes it for a number or a date. It also ties the row to its run."""
    return f"item-{desk.plan.run.uid[:8]}-{place + 1}"


def _cell(value: Any) -> str:
    text = "" if value is None else as_text(value)
    return text if len(text) <= _CELL else text[:_CELL] + _CUT


def write_sheet(desk: Desk, file: IO[bytes]) -> tuple[int, int]:
    """Gives the number of rows, and of answers that were left out because they are withheld."""
    waiting, withheld = desk.waiting(), list[int]()

    def rows() -> Iterator[list[str]]:
        yield list(_COLUMNS)
        for place, result in desk.answers(waiting):
            if is_withheld(result):
                withheld.append(place)
                continue
            case, answer = result.case, result.answer or Answer(None)
            asked = [turn.input for turn in case.turns] or case.input
            said = [turn.output for turn in answer.turns] or answer.output
            shown = (desk.rubric(place, result), asked, case.expected, said, case.context or None, answer.trace)
            yield [_item(desk, place), "", "", *map(_cell, (*shown, case.id, desk.questions[place].evaluator))]

    write_rows(rows(), file)
    return len(waiting) - len(withheld), len(withheld)


def read_sheet(desk: Desk, path: Path) -> dict[int, Mark]:
    """Rows with no label are passed over. Any mistake refuses the whole file."""
    places = {_item(desk, place): place for place in range(len(desk.questions))}
    marks: dict[int, Mark] = {}
    spec = DatasetSpec(source=Source(file=path.name))
    with open_data(path) as file, read_rows(spec, file, str(path), frozenset({"item"})) as rows:
        for number, row in rows.numbered:
            where, given = f"{rows.unit} {number}", row if isinstance(row, dict) else {}
            cells = {fold(name): as_text(value).strip() for name, value in given.items() if value is not None}
            if "item" not in cells or "label" not in cells:
                raise ValueError("it needs the columns item and label, as `evalops review --sheet` wrote them")
            item, label, reason = cells["item"], cells["label"], cells.get("reason", "")
            if not label and not reason:
                continue
            if (place := places.get(item)) is None:
                raise RowError(where, f"{quote(item)} is no item of this run; is it the sheet of an earlier one?")
            try:
                mark = Mark(label_of(Case(item, label=label), pairwise=False) == "output", reason)
            except ValueError:
                raise RowError(where, f"write pass or fail as its label, not {quote(label)}") from None
            if marks.setdefault(place, mark).passed != mark.passed:
                raise RowError(where, f"{item} has the opposite label further up; remove one")
        if not marks:
            raise ValueError("no row has a label; write pass or fail in the column label, and save it")
    return marks
