"""HumanEval's reference solutions in the sandbox, against a fresh interpreter for each, at equal parallelism."""

import asyncio
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from evalops.sandbox.client import local
from evalops.sandbox.server import capacity

ROUNDS = 5


def reference_programs() -> list[str]:
    data = Path(os.environ.get("EVALOPS_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    path = data / "humaneval/HumanEval.jsonl"
    if not path.exists():
        sys.exit(f"{path} is missing: set EVALOPS_TEST_DATA to a folder that holds humaneval/HumanEval.jsonl")
    rows = map(json.loads, path.read_text().splitlines())
    return [f"{row['prompt']}{row['canonical_solution']}\n{row['test']}\ncheck({row['entry_point']})" for row in rows]


def sandboxed(programs: list[str], jobs: int) -> None:
    async def run() -> None:
        async with local(jobs) as sandbox:
            outcomes = await asyncio.gather(*(sandbox.run_program(program, 10) for program in programs))
        assert all(outcome.finished for outcome in outcomes)

    asyncio.run(run())


def fresh(programs: list[str], jobs: int) -> None:
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(lambda program: subprocess.run([sys.executable, "-c", program], check=True), programs))


def measure(run: Callable[[list[str], int], None], programs: list[str], jobs: int) -> tuple[float, float]:
    """Wall and CPU seconds of every process, with the server's start and stop."""

    def cpu() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    wall_before, cpu_before = time.perf_counter(), cpu()
    run(programs, jobs)
    return time.perf_counter() - wall_before, cpu() - cpu_before


def main() -> None:
    programs, jobs = reference_programs(), capacity()
    sides = ((sandboxed, programs), (sandboxed, []), (fresh, programs))
    rounds = [[measure(run, work, jobs) for run, work in sides] for _ in range(ROUNDS)]
    print(f"{len(programs)} programs, {jobs} at a time, medians of {ROUNDS} alternating rounds (target: 3x)")
    for index, clock in enumerate(("wall", "CPU")):
        ours, idle, theirs = (statistics.median(row[side][index] for row in rounds) for side in range(len(sides)))
        print(
            f"{clock}: sandbox {ours:.2f} s, fresh interpreters {theirs:.2f} s, {theirs / ours:.1f}x "
            f"({theirs / (ours - idle):.1f}x without the server's start and stop)"
        )


if __name__ == "__main__":
    main()
