"""`evalops run` beside its peers. For each case: one chat call on loopback, then contains, regex and is-JSON.

The peers are installed first. All else happens in a network namespace that has only loopback.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measure import EVALOPS, Cost, cost_of, median_of

HERE = Path(__file__).parent
PEERS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "evalops/peers"
REQUIREMENTS = ["pydantic-evals==2.85.0", "openai[aiohttp]==3.77.0", "uvloop"]
URL = "http://127.0.0.1:8000/v1"
ROUNDS, MANY, MOST = 3, 10_000, 100_000
SLOW_CASES, SLOW_SECONDS, SLOW_WIDTH = 2000, 0.2, 256

PYDANTIC_EVALS = [f"{PEERS}/bin/python", f"{HERE}/with_pydantic_evals.py", URL]
RUNNERS: dict[str, Callable[[int], list[str]]] = {
    "evalops": lambda width: [EVALOPS, "run", "eval.yaml", "--set", f"execution.concurrency={width}"],
    "pydantic-evals, openai SDK": lambda width: [*PYDANTIC_EVALS, str(width), "openai"],
    "pydantic-evals, bare aiohttp": lambda width: [*PYDANTIC_EVALS, str(width), "aiohttp"],
    "floor": lambda width: [sys.executable, f"{HERE}/floor.py", URL, str(width)],
}


def install() -> None:
    if not (PEERS / "bin/python").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
    subprocess.run([PEERS / "bin/python", "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True)


@contextmanager
def workload(cases: int, delay: float = 0) -> Iterator[Path]:
    command = [sys.executable, HERE / "server.py", "8000", str(delay)]
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            shutil.copy(HERE / "eval.yaml", folder)
            with Path(folder, "cases.jsonl").open("w") as file:
                for n in range(cases):
                    question = f"Order {n * 7919} arrived damaged, {n % 30} days ago. Can I have my money back?"
                    print(json.dumps({"id": f"case-{n}", "input": question}), file=file)
            server.stdout.readline()
            yield Path(folder)
        finally:
            server.kill()


def compare(names: list[str], cases: int, width: int = 64, delay: float = 0, rounds: int = ROUNDS) -> dict[str, Cost]:
    """The runners take turns, so that a noisy spell hits them alike. Each round has an empty store."""
    costs: dict[str, list[Cost]] = {name: [] for name in names}
    with workload(cases, delay) as folder:
        for _ in range(rounds):
            for name in names:
                costs[name].append(cost_of(RUNNERS[name](width), folder))
            shutil.rmtree(folder / ".evalops")
    return {name: median_of(each) for name, each in costs.items()}


def report() -> None:
    names = list(RUNNERS)
    one, many = compare(names, 1, rounds=2 * ROUNDS + 1), compare(names, MANY)
    slow = compare(names, SLOW_CASES, SLOW_WIDTH, SLOW_SECONDS)
    most = compare(["evalops"], MOST)["evalops"]
    each = {name: (many[name].cpu - one[name].cpu) / (MANY - 1) for name in names}
    ideal = -(-SLOW_CASES // SLOW_WIDTH) * SLOW_SECONDS
    print(f"| Runner | CPU ms a further case | CPU s, {MANY:,} cases | One case, wall s | Peak MiB | Slow target, s |")
    print("|---|---|---|---|---|---|")
    for name in names:
        figures = (each[name] * 1000, many[name].cpu, one[name].wall, many[name].mebibytes, slow[name].wall)
        print("| {} | {:.3f} | {:.2f} | {:.2f} | {:.0f} | {:.2f} |".format(name, *figures))
    for peer in names[1:-1]:
        print(
            f"{peer}: {each[peer] / each['evalops']:.1f}x our CPU a further case (target 6), "
            f"{many[peer].cpu / many['evalops'].cpu:.1f}x with start-up, "
            f"{one[peer].wall / one['evalops'].wall:.1f}x our time for one case (target 2)"
        )
    print(f"{MOST:,} cases: {most.mebibytes:.0f} MiB, {most.mebibytes / many['evalops'].mebibytes:.2f}x (target 1.5)")
    print(f"Slow target: {slow['evalops'].wall / ideal:.2f}x the ideal {ideal:.1f} s (target 1.4)")


if __name__ == "__main__":
    if sys.argv[1:] == ["--isolated"]:
        report()
    else:
        install()
        isolated = ["sh", "-c", 'ip link set lo up && exec "$0" -m benchmarks.peers --isolated', sys.executable]
        sys.exit(subprocess.run(["unshare", "--map-root-user", "--net", *isolated], check=False).returncode)
