"""The time and memory that concluding a run takes, against only reading its results from the store."""

import random
import re
import tempfile
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import msgspec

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


def measure(folder: str, size: int, gate: str) -> str:
    evidence, plan = Evidence(open_store(folder), "benchmark"), plan_of("now", size, GATES[gate])
    started = time.process_time()
    deque(evidence.run("now").results(plan), maxlen=0)
    read = time.process_time()
    (verdict,) = recompute(evidence, plan).verdicts
    spent = time.process_time() - read
    assert verdict.outcome == "passed", verdict.message
    # Unlike getrusage, this does not count the parent's memory.
    (peak,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return (
        f"{size:>9,} results, {gate}: {spent / size * 1e6:.1f} µs of CPU each, "
        f"{spent / (read - started):.1f}x reading them; peak {int(peak) // 1024} MiB"
    )


def main() -> None:
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            for name in ("before", "now"):
                store_run(Evidence(open_store(folder), "benchmark"), name, size)
            for gate in GATES:
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                    print(fresh.submit(measure, folder, size, gate).result(), flush=True)


if __name__ == "__main__":
    main()
