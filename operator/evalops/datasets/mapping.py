"""Rows to cases, by the columns' names and the Dataset's `fields`."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from evalops.api.fields import ROW_NAMES
from evalops.api.records import Case
from evalops.datasets.values import READERS, plain_word, with_member
from evalops.expressions.templates import compile_template, is_template
from evalops.text import quote, shorten

Row = dict[str, Any]

_ATTRIBUTES = dict(zip(Case.__struct_encode_fields__, Case.__struct_fields__, strict=True))
_ALIASES = {"expected": ("ideal", "target"), "risk": ("risk_level", "severity")}
_ANSWERS = ("output", "baseline_output")
_CONTENT = ("input", "turns", "output")
_SEPARATORS = re.compile(r"[\s\ufeff\u200b_-]+")
_COLUMN_IN_TEMPLATE = re.compile(r"""\brow(?:\.(\w+)|\[\s*['"](.+?)['"]\s*\])""")


def fold(column: str) -> str:
    """`Risk Level`, `riskLevel` and `risk_level` are one name."""
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", column)).casefold()


_fold_name = lru_cache(maxsize=4096)(fold)  # for names alone, since the cells above a header may be long
# The columns that fill each field when nothing is mapped, the preferred one first.
_OWN_NAMES = {field: {fold(name): name for name in (field, *_ALIASES.get(field, ()))} for field in _ATTRIBUTES}
_ALL_OWN_NAMES = frozenset[str]().union(*_OWN_NAMES.values())


def is_field_name(column: str) -> bool:
    return _fold_name(column) in _ALL_OWN_NAMES


def content_columns(fields: dict[str, str]) -> frozenset[str]:
    """The folded names of the columns that a case needs one of. A table's header is known by them."""
    names: list[str] = []
    for field in _CONTENT:
        source = fields.get(field, field)
        names += map("".join, _COLUMN_IN_TEMPLATE.findall(source)) if is_template(source) else [source]
    return frozenset(map(fold, names))


def _find_column(wanted: str, columns: Iterable[str]) -> str | None:
    found = [column for column in columns if _fold_name(column) == _fold_name(wanted)]
    if wanted in found:
        return wanted
    if len(found) > 1:
        raise ValueError(f"columns {quote(found[0])} and {quote(found[1])} could both be {wanted}; rename one")
    return found[0] if found else None


class _Step(NamedTuple):
    """How one field is filled: from a column, or else by a template."""

    field: str
    attribute: str
    member: str  # of `context`, `metadata` or `trace`
    column: str | None
    render: Callable[[Any], Any] | None
    read: Callable[[Any], Any] | None


class Mapping:
    """Faults raise ValueError, to which the caller adds the place."""

    def __init__(self, fields: dict[str, str], cells: bool) -> None:
        self._fields = fields
        self._cells = cells  # whether empty text is an empty cell
        self._unseen = {field: source for field, source in fields.items() if not is_template(source)}
        self._guards_risk = not any(_names_risk(field.rpartition(".")[2]) for field in fields)  # else it was meant
        self._columns: dict[str, None] = {}
        # Rows nearly always share their columns, so names are matched once for each set of them.
        self._plan = lru_cache(maxsize=256)(self._make_plan)

    def case(self, row: Row) -> Case:
        """Its id is empty if the row gives none."""
        steps, others = self._plan(tuple(row))
        cells = self._cells
        case = Case("")
        for step in steps:
            _, attribute, member, column, render, read = step
            try:
                value = render({"row": row}) if render else row[column]  # type: ignore[index]
                if value is None and render and attribute == "risk":
                    raise ValueError("the template gives null; make it give a level for every row")
                if value is None or (cells and type(value) is str and not value.strip() and attribute not in _ANSWERS):
                    continue
                if member and attribute == "trace":
                    case.trace = with_member(case.trace, member, value)
                elif member:
                    setattr(case, attribute, getattr(case, attribute) | {member: value})  # YAML rows may share theirs
                elif read is None or (value := read(value)) is not None:
                    setattr(case, attribute, value)
            except ValueError as error:
                raise ValueError(self._explain(step, error)) from None
        if others:
            rest = {name: cell for name in others if (cell := row[name]) is not None and (not cells or cell.strip())}
            case.metadata = rest | case.metadata
        if case.metadata and case.risk != "critical" and self._guards_risk:
            _refuse_lost_risk(case)
        answered = case.trace or case.output or (case.output == "" and not cells)
        if case.input is None and not case.turns and not answered:
            raise ValueError(self._explain_emptiness(row, steps))
        return case

    def check_columns(self) -> None:
        """A row may lack a mapped column, but some row must have it."""
        for field, source in self._unseen.items():
            raise ValueError(_missing(field, source, self._columns))

    def _make_plan(self, columns: tuple[str, ...]) -> tuple[list[_Step], list[str]]:
        if len(self._columns) < 100:
            self._columns.update(dict.fromkeys(columns))
        steps = []
        for field, source in self._fields.items():
            if is_template(source):
                steps.append(_step(field, None, compile_template(source, ROW_NAMES)))
            elif (column := _find_column(source, columns)) is not None:
                steps.append(_step(field, column))
                self._unseen.pop(field, None)
        # A mapped column serves that field alone: with `expected: output`, no answer is scored against itself.
        mapped = {step.column for step in steps}
        others = [column for column in columns if column not in mapped]
        folded = set(map(_fold_name, others))
        for field, names in _OWN_NAMES.items():
            if field in self._fields or folded.isdisjoint(names):
                continue
            if column := _find_column(next(name for key, name in names.items() if key in folded), others):
                steps.append(_step(field, column))
                others.remove(column)
        return sorted(steps, key=lambda step: bool(step.member)), others

    def _explain(self, step: _Step, error: ValueError) -> str:
        if step.column is None:
            return f"fields.{step.field}: {error}"
        message = f"{step.field}: {error}" if step.column == step.field else f"{step.field} ({step.column}): {error}"
        if step.field == "risk":
            example = f"{{{{ {{'1': 'low', '2': 'high'}}[row[{step.column!r}] | string] }}}}"
            return f'{message}. To translate other levels, set fields: {{risk: "{example}"}}'
        if step.field in self._fields:
            return message
        return f"{message}. If the column means something else, set fields: {{metadata.{step.field}: {step.column}}}"

    def _explain_emptiness(self, row: Row, steps: list[_Step]) -> str:
        if row.keys() & {"resourceSpans", "batches", "span_id"}:
            return "this is an export of OpenTelemetry traces; set the Dataset's format to otlp"
        filled = {step.field for step in steps}
        for field in _CONTENT:
            if field in filled:
                return f"the row has no {field}; fill it in, or remove the row"
            if field in self._fields:
                return _missing(field, self._fields[field], row)
        return (
            f"the row has no input, turns or output. Its columns are {_listed(row)}; "
            "name the one that holds the input, as in fields: {input: question}"
            + (". If the table has no header, set columns: [input, expected]" if self._cells else "")
        )


@lru_cache(maxsize=1024)
def _names_risk(column: str) -> bool:
    return fold(column) in _OWN_NAMES["risk"]


def _refuse_lost_risk(case: Case) -> None:
    """A critical case that ran as an ordinary one would have its failure averaged away."""
    for name in filter(_names_risk, case.metadata):
        if plain_word(str(case.metadata[name])) == "critical":
            raise ValueError(f"its {name} is critical, and its risk {case.risk}; say which counts with fields.risk")


def _step(field: str, column: str | None, render: Callable[[Any], Any] | None = None) -> _Step:
    name, _, member = field.partition(".")
    return _Step(field, _ATTRIBUTES[name], member, column, render, READERS[_ATTRIBUTES[name]])


def _listed(columns: Iterable[str]) -> str:
    return shorten(", ".join(map(quote, columns)), 400) or "none"


def _missing(field: str, source: str, columns: Iterable[str]) -> str:
    return f"fields.{field} names the column {quote(source)}, which is not there. The columns are {_listed(columns)}"
