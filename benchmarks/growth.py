"""Recorded answers through `evalops run`, at a usual size and at ten times that."""

import json
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.measure import EVALOPS, Cost, cost_of
from evalops.cli.options import open_evidence
from tests.project import manifest

Fields = dict[str, Any]


@dataclass(frozen=True)
class Job:
    rows: Iterable[Fields]
    evaluators: Sequence[Fields]
    rules: Sequence[Fields] = ({"min": 1},)
    others: Sequence[Fields] = ()  # manifests
    baseline: Iterable[Fields] | None = None  # its rows; it is run first, and not timed
    exit_code: int = 0


@dataclass(frozen=True)
class Load:
    what: str
    unit: str
    usual: int
    job: Callable[[int], Job] = field(repr=False)


def prepare(folder: Path, name: str, job: Job, rows: Iterable[Fields], **run: Any) -> int:
    """Writes NAME.json and its data, and gives the number of results that it must have."""
    count = 0
    with (folder / f"{name}.jsonl").open("w") as data:
        for count, row in enumerate(rows, 1):
            print(json.dumps({"id": f"case-{count}", "input": "Where is my refund?", **row}), file=data)
    evaluators = {f"judged-{n}": spec for n, spec in enumerate(job.evaluators)}
    rules = [{"name": f"rule-{n}", "metric": "passRate", **rule} for n, rule in enumerate(job.rules)]
    objects = [
        *job.others,
        *(manifest("Evaluator", key, **spec) for key, spec in evaluators.items()),
        manifest("Dataset", "cases", source={"file": f"{name}.jsonl"}),
        manifest("Gate", "release", rules=rules),
        manifest("EvalRun", name, datasets=["cases"], evaluators=list(evaluators), target={"recorded": {}}, **run),
    ]
    (folder / f"{name}.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
    return count


def cost_of_job(job: Job) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        folder, run = Path(scratch), {"gates": ["release"]}
        if job.baseline is not None:
            prepare(folder, "before", job, job.baseline)
            cost_of([EVALOPS, "run", "before.yaml"], folder)
            run["baseline"] = {"run": "before"}
        results = prepare(folder, "now", job, job.rows, **run)
        cost = cost_of([EVALOPS, "run", "now.yaml"], folder, job.exit_code)
        evidence = open_evidence(str(folder / ".evalops"))
        conclusion = evidence.run(evidence.run_uids("now")[0]).conclusion()
        if conclusion.summary.results != results or any(rule.value is None for rule in conclusion.verdicts[0].rules):
            sys.exit(f"the work was not done: {conclusion}")
    return cost


def print_growth(groups: Mapping[str, Sequence[Load]]) -> None:
    """The command line's arguments choose loads, by a part of their names."""
    one = Job([{"output": "42", "expected": "42"}], [{"checks": [{"type": "equals"}]}])
    start = min(cost_of_job(one) for _ in range(3))
    print(f"Whole processes, with evidence stored and a gate decided. One case: {start.cpu:.2f} s of CPU, ", end="")
    print(f"{start.mebibytes:.0f} MiB.")
    for title, loads in groups.items():
        print(f"\n| {title} | Usual size | CPU s | at 10x | Growth | µs a further one | MiB | at 10x | Growth |")
        print("|---|---" + "|--:" * 7 + "|")
        for load in loads:
            if any(word in load.what for word in sys.argv[1:] or [""]):
                usual, large = (cost_of_job(load.job(load.usual * times)) for times in (1, 10))
                each = (large.cpu - usual.cpu) / (9 * load.usual) * 1e6
                cpu = f"{usual.cpu:.2f} | {large.cpu:.2f} | {large.cpu / usual.cpu:.1f}x | {each:,.0f}"
                memory = f"{usual.mebibytes:.0f} | {large.mebibytes:.0f} | {large.mebibytes / usual.mebibytes:.1f}x"
                print(f"| {load.what} | {load.usual:,} {load.unit} | {cpu} | {memory} |", flush=True)
