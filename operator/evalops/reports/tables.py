"""Results as a table, with the same columns in CSV and in Parquet."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any

from evalops.analysis.reasons import Reasons
from evalops.api.plan import Plan
from evalops.api.records import Answer, Evaluation, Result, Usage
from evalops.datasets.export import write_rows
from evalops.text import as_text

_TEXT, _WHOLE, _NUMBER = "string", "int64", "float64"
_COLUMNS = {
    "caseId": _TEXT,
    "trial": _WHOLE,
    **dict.fromkeys(("outcome", "reason", "input", "expected", "output", "dataset", "risk", "scenario"), _TEXT),
    "latency": _NUMBER,
    "inputTokens": _WHOLE,
    "outputTokens": _WHOLE,
    "cost": _NUMBER,
}
_OF_EVALUATORS = {"outcome": _TEXT, "score": _NUMBER, "reason": _TEXT}
_AS_JSON = ("tags", "context", "turns", "metadata", "evaluations", "trace")
_GROUP_ROWS, _GROUP_CHARACTERS = 10_000, 16 << 20
_NO_ANSWER, _NO_USAGE = Answer(None), Usage()


def _columns(plan: Plan) -> dict[str, str]:
    own = {f"{each.name}.{part}": kind for each in plan.inputs.evaluators for part, kind in _OF_EVALUATORS.items()}
    return {**_COLUMNS, **own, **dict.fromkeys(_AS_JSON, _TEXT)}


def _text(value: Any) -> str | None:
    return None if value is None else as_text(value)


def _rows(plan: Plan, results: Iterable[Result]) -> Iterator[list[Any]]:
    reasons, evaluators = Reasons(plan), [each.name for each in plan.inputs.evaluators]
    for result in results:
        case, answer = result.case, result.answer or _NO_ANSWER
        usage = answer.usage or _NO_USAGE
        row: list[Any] = [case.id, result.trial, result.outcome]
        row += (None if result.outcome == "passed" else reasons.of(result), _text(case.input), _text(case.expected))
        row += (answer.output, result.dataset, case.risk, case.scenario)
        row += (answer.latency, usage.input_tokens, usage.output_tokens, usage.cost)
        given: dict[str, Evaluation] = {each.evaluator: each for each in result.evaluations}
        for each in map(given.get, evaluators):
            row += (each.outcome, each.score, each.reason) if each else (None, None, None)
        nested = (case.tags, case.context, case.turns, case.metadata, result.evaluations, answer.trace)
        yield row + [_text(value or None) for value in nested]


def write_csv(plan: Plan, results: Iterable[Result], file: IO[bytes]) -> None:
    write_rows(chain([list(_columns(plan))], _rows(plan, results)), file)


def write_parquet(plan: Plan, results: Iterable[Result], file: IO[bytes]) -> None:
    import pyarrow
    import pyarrow.parquet

    schema = pyarrow.schema(_columns(plan).items())
    with pyarrow.parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        for rows in _groups(_rows(plan, results)):
            writer.write_table(pyarrow.table(list(zip(*rows, strict=True)), schema=schema))


def _groups(rows: Iterable[list[Any]]) -> Iterator[list[list[Any]]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += sum([len(cell) for cell in row if isinstance(cell, str)])
        if len(group) == _GROUP_ROWS or size > _GROUP_CHARACTERS:
            yield group
            group, size = [], 0
    if group:
        yield group
