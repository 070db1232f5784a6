"""The commands that go through the gateway, on runs of three sizes and in namespaces with three lengths of history."""

import json
import os
import tempfile
from pathlib import Path

from benchmarks.cluster_million import recorded
from benchmarks.measure import EVALOPS, cost_of
from benchmarks.on_cluster import cpu_seconds, namespaces, operator_uid, print_table
from tests.cluster.evaluations import definitions, run
from tests.cluster.machine import environment
from tests.project import manifest

CASES, HISTORY = (100, 10_000, 100_000), (1, 30, 300)
GATE = manifest(
    "Gate",
    "release",
    requires={"target": ["recorded"]},
    rules=[{"name": "most", "metric": "passRate", "min": 0.98}],
)


def timed(kube, folder, *words, exit_code=0):
    """Wall time, and the operator's CPU in it."""
    operator = operator_uid()
    before = cpu_seconds(operator)
    cost = cost_of([EVALOPS, *words, "-n", kube.namespace], folder, exit_code)
    return cost.wall, cpu_seconds(operator) - before


def write_evaluation(folder, name, cases, **spec):
    (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in recorded(cases, name)))
    dataset = manifest("Dataset", name, source={"file": f"{name}.jsonl"})
    objects = [definitions()[1], GATE, dataset, run(name, datasets=[name], components={"build": name}, **spec)]
    (folder / f"{name}.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
    return f"{name}.yaml"


def of_a_run(kube, folder, cases):
    name = f"of-{cases}"
    commands = {
        "`apply --wait`, with the upload": ("apply", write_evaluation(folder, name, cases), "--wait"),
        "`results`": ("results", name, "--output", f"{name}-results.jsonl"),
        "`report --format html`": ("report", name, "--format", "html", "--output", f"{name}.html"),
        "`export`": ("export", name, "--output", f"{name}-binder"),
        "`dataset export`": ("dataset", "export", name, "--output", f"{name}-cases.jsonl"),
        "`check`": ("check", "--gate", "release", "--component", f"build={name}"),
    }
    costs = {title: timed(kube, folder, *words) for title, words in commands.items()}
    assert len((folder / f"{name}-results.jsonl").read_text().splitlines()) == cases
    return costs


def lengthen_history(kube, length):
    """With runs that are pinned and then refused by a policy, since pods would take minutes."""
    kube.apply(*definitions(), manifest("EvalPolicy", "closed", quota={"runs": 0}))
    kube.apply(*(run(f"old-{n}", components={"build": f"old-{n}"}) for n in range(length)))
    phases = ("get", "evalruns", "--output=jsonpath={.items[*].status.phase}")
    kube.until(lambda: kube.kubectl(*phases).stdout.count("Failed") == length, "the runs to be refused", 300)
    kube.kubectl("delete", "evalpolicy", "closed")


def after_history(kube, folder, length):
    lengthen_history(kube, length)
    name = f"after-{length}"
    manifests, check = write_evaluation(folder, name, CASES[0]), ("check", "--gate", "release", "--component")
    return {
        "`apply --wait`": timed(kube, folder, "apply", manifests, "--wait"),
        "`check` of the newest": timed(kube, folder, *check, f"build={name}"),
        "`check` of one that never ran": timed(kube, folder, *check, "build=none", exit_code=1),
    }


def print_costs(unit, sizes, costs):
    def cells(title):
        return [f"{wall:.2f} ({cpu:.2f})" for wall, cpu in (each[title] for each in costs)]

    header = ["Wall s (the operator's CPU s)", *(f"{size:,} {unit}" for size in sizes), "Growth at 10x"]
    print_table(
        header, *([title, *cells(title), f"{costs[2][title][0] / costs[1][title][0]:.1f}x"] for title in costs[0])
    )


def main():
    os.environ.update(environment())
    with namespaces(2) as (_, kube, other), tempfile.TemporaryDirectory() as folder:
        by_size = [of_a_run(kube, Path(folder), cases) for cases in CASES]
        by_history = [after_history(other, Path(folder), length) for length in HISTORY]
    print_costs("cases", CASES, by_size)
    print_costs("earlier runs", HISTORY, by_history)


if __name__ == "__main__":
    main()
