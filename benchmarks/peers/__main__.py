"""`evalops run` beside its peers. For each case: one chat call on loopback, then contains, regex and is-JSON.

The peers are installed first. They run only in a network namespace that has only loopback.
"""

import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measure import Cost, cost_of, median_of
from benchmarks.peers.runners import FLOOR, HERE, OURS, RIVALS, Runner
from benchmarks.peers.server import SPOILED

WIDTH, ONE_CASE_ROUNDS = 64, 5
SLOW_CASES, SLOW_SECONDS, SLOW_WIDTH = 2000, 0.2, 256
PASSED = re.compile(r"([\d,]+)(?: of [\d,]+ cases)? passed")


@contextmanager
def serving(delay: float) -> Iterator[subprocess.Popen]:
    command = [sys.executable, HERE / "server.py", "8000", str(delay)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        calls_to(server)  # which waits until it listens
        yield server


def calls_to(server: subprocess.Popen) -> int:
    print(file=server.stdin, flush=True)
    return int(server.stdout.readline())


def run(runner: Runner, server: subprocess.Popen, cases: int, width: int = WIDTH, spoiled: bool = False) -> Cost:
    """In a new folder. It must make one call for each case, and pass each that is not spoiled."""
    questions = [
        f"Order {n * 7919} arrived damaged, {n % 30} days ago. Can I have my money back?" for n in range(cases)
    ]
    questions += SPOILED if spoiled else ()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in ("eval.yaml", "promptfooconfig.yaml"):
            shutil.copy(HERE / name, folder)
        rows = [json.dumps({"id": f"case-{n}", "input": question}) for n, question in enumerate(questions)]
        (folder / "cases.jsonl").write_text("".join(f"{row}\n" for row in rows))
        (folder / "tests.jsonl").write_text("".join(f'{{"vars": {row}}}\n' for row in rows))
        command = ["sh", "-c", f"exec {runner.command.format(width=width)} > said"]
        cost = cost_of(command, folder, runner.failure_code if spoiled else 0, runner.env)
        said = (folder / "said").read_text()
    calls, passed = calls_to(server), PASSED.search(said)
    if calls != len(questions) or not passed or int(passed[1].replace(",", "")) != cases:
        sys.exit(f"{runner.name} made {calls} calls for {len(questions)} cases, of which {cases} pass:\n{said[-2000:]}")
    return cost


def in_turn(runs: Iterable[tuple[Runner, int, int]], delay: float = 0, width: int = WIDTH) -> dict[str, Cost]:
    """Each runner, with its cases and rounds. They take turns, so that a noisy spell hits them alike."""
    turns = [(turn, runner, cases) for runner, cases, rounds in runs for turn in range(rounds)]
    costs = defaultdict(list)
    with serving(delay) as server:
        for _, runner, cases in sorted(turns, key=lambda each: each[0]):
            costs[runner.name].append(run(runner, server, cases, width))
    return {name: median_of(each) for name, each in costs.items()}


def report(absent: list[str]) -> None:
    rivals = [rival for rival in RIVALS if rival.name not in absent]
    runners = [OURS, *rivals, FLOOR]
    with serving(0) as server:  # shows that each runner applies each check, and warms its bytecode
        for runner in runners:
            run(runner, server, 5, spoiled=True)
    one = in_turn((runner, 1, ONE_CASE_ROUNDS) for runner in runners)
    many = in_turn((runner, runner.cases, runner.rounds) for runner in runners)
    other = in_turn((runner, size, 1) for runner in runners for size in runner.memory_cases if size != runner.cases)
    slow = in_turn(((runner, SLOW_CASES, runner.rounds) for runner in runners), SLOW_SECONDS, SLOW_WIDTH)

    further = {r.name: (many[r.name].cpu - one[r.name].cpu) / (r.cases - 1) for r in runners}
    peaks = {r.name: [(many if n == r.cases else other)[r.name].mebibytes for n in r.memory_cases] for r in runners}
    ideal = -(-SLOW_CASES // SLOW_WIDTH) * SLOW_SECONDS
    print(
        "| Runner | CPU ms a further case | Against evalops | One case, wall s | Against evalops | Peak MiB (cases) "
        f"| Slow target, wall s | Against the ideal {ideal:.1f} s | Cases for CPU, rounds |\n{'|---' * 9}|"
    )
    for runner in runners:
        name = runner.name
        memory = ", ".join(f"{peak:.0f} ({n:,})" for peak, n in zip(peaks[name], runner.memory_cases, strict=True))
        print(
            f"| {name} | {further[name] * 1000:.3f} | {further[name] / further[OURS.name]:.1f}x "
            f"| {one[name].wall:.2f} | {one[name].wall / one[OURS.name].wall:.1f}x | {memory} "
            f"| {slow[name].wall:.2f} | {slow[name].wall / ideal:.2f}x | {runner.cases:,}, {runner.rounds} |"
        )
    for name in absent:
        print(f"| {name} | could not be installed {'| ' * 7}|")
    print(f"\nMedians; one case has {ONE_CASE_ROUNDS} rounds. Targets: 6x in CPU, 2x for one case, 1.4x the ideal.")
    few, most = peaks[OURS.name]
    print(f"Ten times the cases take evalops {most / few:.2f}x the memory (target 1.5).")


def is_installed(runner: Runner) -> bool:
    try:
        runner.install()
    except (subprocess.CalledProcessError, OSError) as error:
        print(f"{runner.name} could not be installed: {error}", file=sys.stderr)
        return False
    return True


if __name__ == "__main__":
    if sys.argv[1:2] != ["--isolated"]:
        absent = [rival.name for rival in RIVALS if not is_installed(rival)]
        isolated = ["sh", "-c", 'ip link set lo up && exec "$0" -m benchmarks.peers --isolated "$@"', sys.executable]
        sys.exit(subprocess.run(["unshare", "--map-root-user", "--net", *isolated, *absent], check=False).returncode)
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("the peers run only where there is no network but loopback; leave out --isolated")
    report(sys.argv[2:])
