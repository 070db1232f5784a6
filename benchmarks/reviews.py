"""What a double review costs, through spreadsheets and the viewer, up to the largest that a run may ask for."""

import json
import re
import tempfile
from pathlib import Path

from benchmarks.measure import EVALOPS, cost_of
from benchmarks.reports import HEAD, PAGES, Costs, compare, viewing

ANSWERS = 2000
MANIFESTS = """
{apiVersion: evalops.io/v1alpha1, kind: Dataset, metadata: {name: replies}, spec: {source: {file: cases.jsonl}}}
---
{apiVersion: evalops.io/v1alpha1, kind: Evaluator, metadata: {name: tone},
 spec: {human: {rubric: 'Does it answer {{ input }}', reviewers: {count: 2}}}}
---
{apiVersion: evalops.io/v1alpha1, kind: EvalRun, metadata: {name: now},
 spec: {datasets: [replies], evaluators: [tone], target: {recorded: {}}}}
"""


def review(folder: Path, size: int) -> Costs:
    cases = ({"input": f"Where is order {n}?", "output": "It ships on Tuesday. " * 20} for n in range(size))
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    (folder / "eval.yaml").write_text(MANIFESTS)
    cost_of([EVALOPS, "run", "eval.yaml"], folder, 4)
    command, sheet = [EVALOPS, "review", "now"], folder / "sheet.csv"
    yield "`review --sheet`", cost_of([*command, "--sheet", sheet.name], folder)
    sheet.write_bytes(re.sub(rb"(?m)^(item-[-\w]+),", rb"\1,pass", sheet.read_bytes()))
    yield "`review --submit`", cost_of([*command, "--submit", sheet.name, "--reviewer", "first"], folder, 4)
    with viewing(folder, "--reviewer", "second") as ask:
        queue, cost = ask("/api/runs/now/review")
        assert len(queue["items"]) == size
        yield "viewer, open the queue", cost
        yield "viewer, an answer", ask(*(f"/api/runs/now/review/{size * n // PAGES}" for n in range(PAGES)))[1]
    # It exits with 0 only if every answer is settled.
    yield "`review --submit`, closing it", cost_of([*command, "--submit", sheet.name, "--reviewer", "second"], folder)


if __name__ == "__main__":
    print(HEAD)
    with tempfile.TemporaryDirectory() as scratch:
        compare("Two reviewers", review, ANSWERS, "answers", Path(scratch))
