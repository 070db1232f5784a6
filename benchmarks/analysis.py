"""Gates through `evalops run`; then concluding a large run, against only reading its results from the store."""

import random
import re
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import msgspec

from benchmarks.growth import Fields, Job, Load, print_growth
from evalops.api.base import digest_of
from evalops.api.plan import Ending, Plan
from evalops.api.records import Answer, Case, Evaluation, Outcome, Result, Usage
from evalops.lifecycle.conclude import recompute
from evalops.store import open_store
from evalops.store.evidence import Evidence
from evalops.store.lines import compress

SIZES = (100_000, 1_000_000)
BATCH = 1000
GATES = {
    "one rule": [{"metric": "passRate", "min": 0.8, "bound": "lower"}],
    "six rules and a baseline": [
        {"metric": "passRate", "min": 0.8, "bound": "lower", "where": "case.risk == 'high'"},
        {"metric": "passRate", "maxDrop": 0.05, "bound": "lower", "by": "scenario"},
        {"metric": "score", "min": 0.4, "bound": "lower"},
        {"metric": "regressions", "max": 1e6},
        {"metric": "latencyP95", "max": 2},
        {"metric": "costPerPass", "maxDrop": 1},
    ],
}
EQUALS = {"checks": [{"type": "equals"}]}
RATE, DROP = {"min": 0, "bound": "lower"}, {"maxDrop": 1, "bound": "lower"}
SCORE = {"metric": "score"}


def rows(cases: int, seed: str, trials: int = 1, teams: int = 20) -> Iterator[Fields]:
    """Nine in ten are right, and one in a hundred cannot be judged."""
    chance = random.Random(seed).random
    for case in range(cases):
        known = {"id": f"case-{case}", "expected": "42" if case % 100 else None, "team": f"team-{case % teams}"}
        for trial in range(trials):
            yield {**known, "trial": trial, "output": "42" if chance() < 0.9 else "41", "latency": chance()}


def compared(cases: int, rules: list[Fields], **shape: int) -> Job:
    return Job(rows(cases, "now", **shape), [EQUALS], rules, baseline=rows(cases, "before", **shape))


def many_rules(count: int) -> Job:
    kinds = [RATE, SCORE | RATE, {"metric": "latencyP95", "max": 1, "by": "metadata.team"}]
    rules = [kinds[n % 3] | {"where": f"case.metadata.team != 'team-{n}'"} for n in range(count)]
    return Job(rows(5000, "now"), [EQUALS], rules)


def many_slices(teams: int) -> Job:
    return compared(5 * teams, [rule | {"by": "metadata.team"} for rule in (RATE, DROP, SCORE | DROP)], teams=teams)


def repeats(trials: int) -> Job:
    rules = [RATE | {"metric": f"pass{sign}{drawn}"} for sign in "@^" for drawn in (1, trials // 2)]
    return Job(rows(200, "now", trials), [EQUALS], rules)


LOADS = [
    Load("One rule", "cases", 5000, lambda cases: Job(rows(cases, "now"), [EQUALS], [RATE])),
    Load("5,000 cases, rules with `where`", "rules", 3, many_rules),
    Load("Three rules with `by`, and a baseline", "slices", 500, many_slices),
    Load("200 cases, pass@K and pass^K", "repeats", 20, repeats),
    Load("A baseline", "cases", 5000, lambda n: compared(n, [DROP, SCORE | DROP, {"metric": "regressions", "max": n}])),
]


def plan_of(name: str, size: int, rules: list[dict]) -> Plan:
    pin = {"name": "main", "digest": digest_of("main")}
    gate = {"rules": [{"name": f"rule-{n}", **rule} for n, rule in enumerate(rules)]}
    compared = any("maxDrop" in rule for rule in rules)
    return Plan.model_validate(
        {
            "run": {"name": name, "uid": name},
            "spec": {"datasets": ["main"], "evaluators": ["main"], "target": {"recorded": {}}},
            "inputs": {
                "datasets": [{**pin, "stage": "active"}],
                "evaluators": [{**pin, "spec": {"checks": [{"type": "equals"}]}}],
                "gates": [{**pin, "spec": gate}] if rules else [],
                "providers": [],
                "baseline": {"name": "before", "uid": "before", "digest": pin["digest"]} if compared else None,
            },
            "candidate": {"target": {"recorded": {}}, "components": {}},
            "digest": pin["digest"],
            "startedAt": "",
            "work": "lists",
            "results": size,
            "shards": 1,
        }
    )


def store_run(evidence: Evidence, name: str, size: int) -> None:
    run, chance, encoder = evidence.run(name), random.Random(name).random, msgspec.json.Encoder()

    def result(seq: int) -> Result:
        case = Case(f"{seq:016x}", "What is 6 times 7?", "42", tags=["sums"], scenario=f"scenario-{seq % 20}")
        case.risk = "low" if seq % 5 else "high"
        outcome: Outcome = "passed" if chance() < 0.9 else "failed"
        answer = Answer("42", usage=Usage(20, 5, 1e-5), latency=chance())
        return Result(seq, "main", case, outcome, [Evaluation(outcome, "main", chance())], answer=answer)

    run.save_plan(plan_of(name, size, []))
    for number, first in enumerate(range(0, size, BATCH)):
        run.put_batch(number, compress(encoder.encode_lines([result(seq) for seq in range(first, first + BATCH)])))
    run.save_ending(Ending(phase="Completed", reason="Completed", message="", batches=size // BATCH, done=size))


def measure(folder: str, size: int, gate: str) -> tuple[float, float, float]:
    """CPU seconds to conclude and only to read, and peak MiB."""
    evidence, plan = Evidence(open_store(folder), "benchmark"), plan_of("now", size, GATES[gate])
    started = time.process_time()
    deque(evidence.run("now").results(plan), maxlen=0)
    read = time.process_time()
    (verdict,) = recompute(evidence, plan).verdicts
    spent = time.process_time() - read
    assert verdict.outcome == "passed", verdict.message
    # Unlike getrusage, this does not count the parent's memory.
    (peak,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return spent, read - started, int(peak) / 1024


def print_concluding() -> None:
    costs: dict[str, list[tuple[float, float, float]]] = {gate: [] for gate in GATES}
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            for name in ("before", "now"):
                store_run(Evidence(open_store(folder), "benchmark"), name, size)
            for gate in GATES:
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                    costs[gate].append(fresh.submit(measure, folder, size, gate).result())
    print(f"\n| Concluding {SIZES[0]:,} results | CPU s | at 10x | Growth | x reading them | MiB | at 10x | Growth |")
    print("|---" + "|--:" * 7 + "|")
    for gate, ((cpu, _, peak), (large_cpu, reading, large_peak)) in costs.items():
        time_taken = f"{cpu:.2f} | {large_cpu:.2f} | {large_cpu / cpu:.1f}x | {large_cpu / reading:.1f}x"
        print(f"| {gate.capitalize()} | {time_taken} | {peak:.0f} | {large_peak:.0f} | {large_peak / peak:.1f}x |")


def main() -> None:
    print_growth({"Gates": LOADS})
    if not sys.argv[1:]:
        print_concluding()


if __name__ == "__main__":
    main()
