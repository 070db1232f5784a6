"""A double review through spreadsheets, against printing the same results. `SIZE...` chooses the runs."""

import json
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import EVALOPS, cost_of

SIZES = (200, 20_000)
MANIFESTS = """
{apiVersion: evalops.io/v1alpha1, kind: Dataset, metadata: {name: replies}, spec: {source: {file: cases.jsonl}}}
---
{apiVersion: evalops.io/v1alpha1, kind: Evaluator, metadata: {name: tone},
 spec: {human: {rubric: 'Does it answer {{ input }}', reviewers: {count: 2}}}}
---
{apiVersion: evalops.io/v1alpha1, kind: EvalRun, metadata: {name: now},
 spec: {datasets: [replies], evaluators: [tone], target: {recorded: {}}}}
"""


def measure(folder: Path, size: int) -> None:
    cases = ({"input": f"Where is order {n}?", "output": "It ships on Tuesday. " * 20} for n in range(size))
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    (folder / "eval.yaml").write_text(MANIFESTS)
    costs = {"run": cost_of([EVALOPS, "run", "eval.yaml"], folder, 4)}
    floor = cost_of([EVALOPS, "results", "now", "--output", "out.jsonl"], folder)
    review, sheet = [EVALOPS, "review", "now"], folder / "sheet.csv"
    costs["sheet"] = cost_of([*review, "--sheet", sheet.name], folder)
    sheet.write_bytes(re.sub(rb"(?m)^(item-[-\w]+),", rb"\1,pass", sheet.read_bytes()))
    costs["first submit"] = cost_of([*review, "--submit", sheet.name, "--reviewer", "first"], folder, 4)
    costs["last submit"] = cost_of([*review, "--submit", sheet.name, "--reviewer", "second"], folder)
    for name, cost in costs.items():
        print(f"{size:,} answers, {name}: {cost.wall:.1f} s, {cost.mebibytes:.0f} MiB, {cost.cpu / floor.cpu:.1f}x CPU")


if __name__ == "__main__":
    for size in map(int, sys.argv[1:]) if sys.argv[1:] else SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), size)
