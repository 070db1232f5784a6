"""What each command costs on a project of one case, against an interpreter that does nothing."""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import EVALOPS, cost_of, median_of

REPEATS = 3
FILES = {
    "cases.jsonl": '{"id": "a", "input": "2 + 2?", "expected": "4", "output": "4"}\n',
    "promptfoo.yaml": "{prompts: ['{{q}}'], tests: [{vars: {q: hello}, assert: [{type: contains, value: h}]}]}",
    "eval.yaml": """
{apiVersion: evalops.io/v1alpha1, kind: Dataset, metadata: {name: sums}, spec: {source: {file: cases.jsonl}}}
---
{apiVersion: evalops.io/v1alpha1, kind: Evaluator, metadata: {name: sum}, spec: {checks: [{type: equals}]}}
---
{apiVersion: evalops.io/v1alpha1, kind: Gate, metadata: {name: release},
 spec: {requires: {target: [recorded]}, rules: [{name: accuracy, metric: passRate, min: 1}]}}
---
{apiVersion: evalops.io/v1alpha1, kind: EvalRun, metadata: {name: now},
 spec: {datasets: [sums], evaluators: [sum], gates: [release], target: {recorded: {}}, components: {build: one}}}
""",
    "asked.yaml": """
{apiVersion: evalops.io/v1alpha1, kind: Dataset, metadata: {name: sums}, spec: {source: {file: cases.jsonl}}}
---
{apiVersion: evalops.io/v1alpha1, kind: Evaluator, metadata: {name: tone}, spec: {human: {rubric: Is it polite}}}
---
{apiVersion: evalops.io/v1alpha1, kind: EvalRun, metadata: {name: asked},
 spec: {datasets: [sums], evaluators: [tone], target: {recorded: {}}}}
""",
}
# Each with its exit code. With no kubeconfig, a cluster's command ends just before its first request.
COMMANDS = {
    "--version": 0,
    "--help": 0,
    "init cases.jsonl -o new": 0,
    "import promptfoo promptfoo.yaml -o new": 0,
    "dataset show cases.jsonl": 0,
    "validate eval.yaml": 0,
    "run eval.yaml": 0,
    "results now": 0,
    "report now": 0,
    "diff now now": 0,
    "view absent": 2,  # ends just before it serves
    "review asked": 4,
    "check --gate release --component build=one": 0,
    "export now -o new": 0,
    "verify binder": 0,
    "crds": 0,
    "apply eval.yaml": 2,
    "wait now": 2,
    "approve now.release --reason fine": 2,
}


def measure(folder: Path) -> None:
    for name, text in FILES.items():
        (folder / name).write_text(text)
    cost_of([EVALOPS, "run", "asked.yaml"], folder, 4)
    cost_of([EVALOPS, "run", "eval.yaml"], folder)
    cost_of([EVALOPS, "export", "now", "-o", "binder"], folder)
    no_cluster = {"KUBECONFIG": str(folder / "absent")}
    bare = median_of(cost_of([sys.executable, "-c", ""], folder) for _ in range(3 * REPEATS))
    print("| Command | CPU, ms | Times a bare interpreter's | Peak MiB |\n|---|---|---|---|")
    print(f"| `python -c ''` | {bare.cpu * 1000:.0f} | 1 | {bare.mebibytes:.0f} |")
    for command, code in COMMANDS.items():
        costs = []
        for _ in range(REPEATS):
            shutil.rmtree(folder / "new", ignore_errors=True)
            costs.append(cost_of([EVALOPS, *command.split()], folder, code, no_cluster))
        _, cpu, peak = median_of(costs)
        print(f"| `{command.split()[0]}` | {cpu * 1000:.0f} | {cpu / bare.cpu:.0f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch))
