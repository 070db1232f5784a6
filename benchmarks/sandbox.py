"""HumanEval's reference solutions in the sandbox, against a fresh interpreter for each, at equal parallelism."""

import asyncio
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import uvloop

from evalops.sandbox.client import local
from evalops.sandbox.server import capacity

ROUNDS = 7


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

    uvloop.run(run())


def fresh(python: list[str], programs: list[str], jobs: int) -> None:
    def run(program: str) -> None:
        subprocess.run([*python, "-c", program], check=True, env={})

    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(run, programs))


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
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, symlinks=True)  # with no packages, whose start-up hooks would slow each interpreter
        python = f"{folder}/bin/python"
        sides = {
            "The sandbox, with its start and stop": sandboxed,
            "`python -c` for each, unconfined (target: 3x)": partial(fresh, [python]),
            "`python -I -S -c`, which can import no installed package": partial(fresh, [python, "-I", "-S"]),
        }
        rounds = [[measure(run, programs, jobs) for run in sides.values()] for _ in range(ROUNDS)]
    print(f"{len(programs)} programs, {jobs} at a time; every process; medians of {ROUNDS} alternating rounds.\n")
    print("| Run by | Wall s | x the sandbox | CPU s | x the sandbox |\n|---|--:|--:|--:|--:|")
    medians = [list(map(statistics.median, zip(*side, strict=True))) for side in zip(*rounds, strict=True)]
    for name, figures in zip(sides, medians, strict=True):
        cells = (f"{theirs:.2f} | {theirs / ours:.1f}x" for theirs, ours in zip(figures, medians[0], strict=True))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
