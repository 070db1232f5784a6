"""Writes the files that the datasets benchmark reads: `python -m benchmarks.data_files SET COUNT FOLDER`."""

import csv
import gzip
import json
import os
import random
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow
import xlsxwriter
import yaml
import zstandard
from pyarrow import parquet

from evalops.traces.intake import Export, Intake
from evalops.traces.sampling import Keeping

_WORDS = "the order refund was sent to your account in 30 days, déjà payé. 请问 怎么退款 Спасибо “thanks” 👍".split()  # noqa: SIM905
_chance = random.Random(9)
_TEXT = " ".join(_chance.choices(_WORDS, k=100_000))


def prose(length: int) -> str:
    """Most are near this length, and one in a hundred is twenty times it."""
    start = _chance.randrange(len(_TEXT) // 2)
    return "so " + _TEXT[start : start + length * (20 if _chance.random() < 0.01 else 1)].strip()


def cases(count: int) -> list[dict[str, str]]:
    """With no ids, and one in ten a repeat of the one before."""
    rows: list[dict[str, str]] = []
    for n in range(count):
        row = {"input": f"{n}: {prose(300)}\n{prose(60)}", "expected": prose(80), "output": prose(300)}
        row |= {"Risk Level": "High" if n % 9 else "low", "tags": f"shop, tier-{n % 5}", "ticket": f"T-{n:07}"}
        rows.append(rows[-1] if n % 10 == 9 else row)
    return rows


def conversation(n: int) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [{"role": "user", "content": prose(100)}]
    for step in range(4):
        call = {"id": f"c{step}", "function": {"name": "find", "arguments": json.dumps({"order": {"id": n}})}}
        messages += [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": f"c{step}"}]
        messages[-1]["content"] = prose(60)
    return [*messages, {"role": "assistant", "content": prose(100)}]


def exports(count: int) -> Iterator[dict[str, Any]]:
    """Traces of an agent, two model calls and a tool, a hundred to a request."""
    now = time.time_ns() - 60 * 10**9

    def span(trace: int, number: int, operation: str) -> dict[str, Any]:
        texts = {"operation.name": operation, "tool.name" if number == 3 else "request.model": "find"}
        for side, role in (("input", "user"), ("output", "assistant")) if number != 3 else ():
            parts = [{"type": "text", "content": f"{trace} {prose(200)}"}]
            texts[f"{side}.messages"] = json.dumps([{"role": role, "parts": parts}], ensure_ascii=False)
        ids = {"traceId": f"{trace + 1:032x}", "spanId": f"{number:016x}", "parentSpanId": f"{number > 1:016x}"}
        attributes = [{"key": f"gen_ai.{key}", "value": {"stringValue": text}} for key, text in texts.items()]
        attributes.append({"key": "gen_ai.usage.input_tokens", "value": {"intValue": "90"}})
        return ids | {"startTimeUnixNano": str(now + number), "endTimeUnixNano": str(now + 9), "attributes": attributes}

    steps = list(enumerate(("invoke_agent", "chat", "execute_tool", "chat"), 1))
    for first in range(0, count, 100):
        spans = [span(trace, *step) for trace in range(first, min(first + 100, count)) for step in steps]
        yield {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def write_lines(name: str, rows: Iterable[Any]) -> None:
    with Path(name).open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def write_table(name: str, rows: list[dict[str, str]], delimiter: str = ",") -> None:
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([rows[0], *(row.values() for row in rows)])


def write_yaml(name: str, documents: Iterable[Any]) -> None:
    with Path(name).open("wb") as file:
        yaml.dump_all(documents, file, yaml.CSafeDumper, encoding="utf-8", allow_unicode=True)


def manifest(kind: str, name: str, /, **spec: Any) -> dict[str, Any]:
    return {"apiVersion": "evalops.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def evaluation(name: str, dataset: dict[str, Any], value: str = "so", **run: Any) -> list[dict[str, Any]]:
    run = {"datasets": [name], "evaluators": [name], "gates": [name], "target": {"recorded": {}}} | run
    return [
        manifest("Dataset", name, **dataset),
        manifest("Evaluator", name, checks=[{"type": "contains", "value": value}]),
        manifest("Gate", name, rules=[{"name": "most", "metric": "passRate", "min": 0.9}]),
        manifest("EvalRun", name, **run),
    ]


def formats(count: int) -> None:
    write_lines("cases.jsonl", rows := cases(count))
    write_lines("edited.jsonl", [row | {"output": "none"} if n % 50 == 0 else row for n, row in enumerate(rows)])
    write_lines("cases.json", [rows])
    write_table("cases.csv", rows)
    write_table("cases.tsv", rows, "\t")
    Path("cases.csv.gz").write_bytes(gzip.compress(Path("cases.csv").read_bytes(), 1))
    Path("cases.jsonl.zst").write_bytes(zstandard.compress(Path("cases.jsonl").read_bytes()))
    write_yaml("cases.yaml", [[dict(row) for row in rows]])
    parquet.write_table(pyarrow.Table.from_pylist(rows), "cases.parquet")
    with xlsxwriter.Workbook("cases.xlsx", {"strings_to_urls": False}) as workbook:
        sheet = workbook.add_worksheet()
        for number, cells in enumerate([rows[0], *(row.values() for row in rows)]):
            sheet.write_row(number, 0, cells)
    wide = {f"Column {n}": prose(8) if n % 3 else "" for n in range(100)}
    write_table("wide.csv", [{"input": str(n)} | wide for n in range(count)])
    write_lines("traces.jsonl", ({"id": n, "input": prose(100), "trace": conversation(n)} for n in range(count)))
    asserts = [{"type": "icontains", "value": "{{ n }}"}, {"type": "not-regex", "value": "^no"}]
    tests = [{"vars": {"n": str(n), "q": prose(200)}, "assert": [*map(dict, asserts)]} for n in range(count)]
    write_yaml("tests.yaml", [tests])
    write_yaml("failing.yaml", evaluation("failing", {"source": {"file": "cases.jsonl"}}, "never"))
    golden = {"purpose": "golden", "source": {"file": "cases.jsonl"}}
    model = {"provider": "llm", "name": "any", "system": f"{_TEXT[::-1][:50_000]} {rows[-1]['expected']}"}
    write_yaml("leaked.yaml", evaluation("leaked", golden, target={"model": model}))


def projects(count: int) -> None:
    """With this many objects, four to a file."""
    Path("project").mkdir()
    for n in range(max(count // 4, 1)):
        write_yaml(f"project/{n}.yaml", evaluation(f"suite-{n}", {"source": {"inline": cases(5)}}))


def traces(count: int) -> None:
    write_lines("spans.jsonl", exports(count))
    intake = Intake(".evalops")
    for line in Path("spans.jsonl").read_bytes().splitlines():
        intake.commit("_local", Keeping.of(), [Export(line, is_json=True)])
    write_yaml("monitor.yaml", evaluation("monitor", {"source": {"traces": {"window": "1h"}}}))


def short_cases(count: int) -> None:
    questions = (f"Order {n} had {n % 97} items at {n % 89} dollars each. What is the refund?" for n in range(count))
    rows = [{"id": f"case-{n}", "input": question, "expected": str(n % 97)} for n, question in enumerate(questions)]
    write_lines("short.jsonl", rows)
    write_table("short.csv", rows)
    # One row group, as pandas writes it, which is the hardest for a reader's memory.
    parquet.write_table(pyarrow.Table.from_pylist(rows), "short.parquet")


SETS = {each.__name__: each for each in (formats, projects, traces, short_cases)}

if __name__ == "__main__":
    os.chdir(sys.argv[3])
    SETS[sys.argv[1]](int(sys.argv[2]))
