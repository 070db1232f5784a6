"""What reading a run costs, at a usual size and at ten times that. `CASES` sets the usual size of the plain run."""

import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import pyarrow.parquet

from benchmarks.measure import EVALOPS, Cost, cost_of

Costs = Iterator[tuple[str, Cost]]

PLAIN_CASES, HEAVY_CASES, RUNS = 10_000, 400, 200
PAGES = 20
HEAD = "| | CPU s, usual | CPU s, 10x | Growth | MiB, usual | MiB, 10x | Growth |\n|---|---|---|---|---|---|---|"
_chance = random.Random(0)
_WORDS = ["".join(_chance.choices("abcdefghijklmnop退款é", k=_chance.randint(2, 9))) for _ in range(5000)]


def _words(count: int) -> str:
    return " ".join(_chance.choices(_WORDS, k=count))


def _marks(evaluators: int) -> str:
    """Evaluator N looks for `<N>`. About a tenth of the answers lack one."""
    return "".join(f"<{n}>" for n in range(evaluators) if _chance.random() > 0.1 / evaluators)


def plain_case(n: int) -> dict[str, Any]:
    """About 500 characters, and 20 scenarios."""
    output = "First count the boxes, then the pears. " * 8 + _marks(1)
    return {"input": f"{'A shop sells pears by the box. ' * 6}Order {n}.", "output": output, "scenario": f"s{n % 20}"}


def heavy_case(n: int) -> dict[str, Any]:
    """About 4,000 characters of output, a trace of 20 messages, and nearly as many slices as cases."""
    messages = []
    for step in map(str, range(10)):
        call = {"id": step, "function": {"name": _words(1), "arguments": json.dumps({"query": _words(5)})}}
        messages.append({"role": "assistant", "content": _words(10), "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": step, "content": json.dumps({"found": _words(40)})})
    labels = {"scenario": f"s{n // 2}", "tags": _words(3).split()}
    return {"input": f"Order {n}.", "output": _words(600) + _marks(16), "trace": {"messages": messages}, **labels}


def make_runs(folder: Path, size: int, case: Callable[[int], dict[str, Any]], evaluators: int) -> None:
    """`now`, and its baseline `before`."""
    names = [f"mark-{n}" for n in range(evaluators)]
    rules = [{"name": name, "evaluator": name, "metric": "passRate", "by": "scenario", "min": 0} for name in names]
    run = {"datasets": ["orders"], "evaluators": names, "gates": ["release"], "target": {"recorded": {}}}
    objects = [
        ("Dataset", "orders", {"source": {"file": "cases.jsonl"}}),
        *(("Evaluator", name, {"checks": [{"type": "contains", "value": f"<{n}>"}]}) for n, name in enumerate(names)),
        ("Gate", "release", {"rules": rules}),
        ("EvalRun", "before", run),
    ]
    manifests = (
        {"apiVersion": "evalops.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}
        for kind, name, spec in objects
    )
    (folder / "eval.yaml").write_text("\n---\n".join(map(json.dumps, manifests)))
    for settings in ([], ["--set", "metadata.name=now", "--set", "baseline.run=before"]):
        with (folder / "cases.jsonl").open("w") as file:
            file.writelines(json.dumps({"id": f"case-{n}", **case(n)}) + "\n" for n in range(size))
        cost_of([EVALOPS, "run", "eval.yaml", *settings], folder)


def _count(path: Path, mark: bytes) -> int:
    with path.open("rb") as file:
        return sum(line.count(mark) for line in file)


def commands(folder: Path, size: int) -> Costs:
    results_in: dict[str, Callable[[Path], int]] = {
        "results out.jsonl": lambda path: _count(path, b'"caseId":"case-'),
        "results out.csv": lambda path: _count(path, b",orders,medium,"),
        "results out.parquet": lambda path: pyarrow.parquet.read_metadata(path).num_rows,
        "report out.html": lambda path: int(re.findall(rb'"counts":\{"all":(\d+)', path.read_bytes())[0]),
        "report out.md": lambda path: int(re.findall(rb"([\d,]+) results", path.read_bytes())[0].replace(b",", b"")),
        "report out.json": lambda path: json.loads(path.read_bytes())["counts"]["all"],
        "report out.xml": lambda path: _count(path, b' name="case-'),
    }
    for name, counted in results_in.items():
        command, output = name.split()
        yield f"`{command}`, {output[3:]}", cost_of([EVALOPS, command, "now", "-o", output], folder)
        assert counted(folder / output) == size, name
    yield "`diff`", cost_of([EVALOPS, "diff", "before", "now"], folder)
    yield "`export`", cost_of([EVALOPS, "export", "now", "-o", "binder"], folder)
    yield "`verify`", cost_of([EVALOPS, "verify", "binder"], folder)


@contextmanager
def viewing(folder: Path, *options: str) -> Iterator[Callable[..., tuple[Any, Cost]]]:
    """Gives a function that asks for some paths, and gives the last reply and the server's mean cost of each."""
    command = [EVALOPS, "view", "--no-open", *options]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            origin, token = viewer.stdout.readline().strip().split("/#/?token=")
            opener, server = urllib.request.build_opener(urllib.request.ProxyHandler({})), psutil.Process(viewer.pid)

            def ask(*paths: str) -> tuple[Any, Cost]:
                started, used = time.perf_counter(), sum(server.cpu_times()[:2])
                for path in paths:
                    with opener.open(urllib.request.Request(origin + path, None, {"X-Evalops-Token": token})) as reply:
                        content = json.load(reply)
                wall, cpu = time.perf_counter() - started, sum(server.cpu_times()[:2]) - used
                (peak,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{viewer.pid}/status").read_text())
                return content, Cost(wall / len(paths), cpu / len(paths), int(peak) / 1024)

            yield ask
        finally:
            viewer.terminate()


def viewer(folder: Path, size: int) -> Costs:
    with viewing(folder) as ask:
        overview, cost = ask("/api/runs/now")
        assert overview["comparison"]["paired"] == size
        yield "viewer, open beside the baseline", cost
        page, cost = ask(*(f"/api/runs/now/results?offset={(size - 50) * n // PAGES}" for n in range(PAGES)))
        assert len(page["lines"]) == 50
        yield "viewer, a page", cost
        for name, orders in (("first search", [77]), ("later search", range(5))):
            page, cost = ask(*(f"/api/runs/now/results?search=ORDER+{n}." for n in orders))
            assert page["total"] == 1
            yield f"viewer, {name}", cost


def plain(folder: Path, size: int) -> Costs:
    make_runs(folder, size, plain_case, 1)
    yield from commands(folder, size)
    yield from viewer(folder, size)


def heavy(folder: Path, size: int) -> Costs:
    make_runs(folder, size, heavy_case, 16)
    yield from commands(folder, size)
    yield from viewer(folder, size)


def store(folder: Path, runs: int) -> Costs:
    """Copies of one run, since making each would take minutes."""
    make_runs(folder, 50, plain_case, 4)
    root = folder / ".evalops/_local"
    uid = min((root / "index").iterdir()).name.rpartition("_")[2]
    plan = (root / "runs" / uid / "plan.json").read_text()
    for n in range(runs - 2):
        copy = shutil.copytree(root / "runs" / uid, root / "runs" / f"{n:08}{uid[8:]}")
        (copy / "plan.json").write_text(plan.replace(uid, copy.name))
        (root / "index" / f"{n:020}_before_{copy.name}").touch()
    yield "`report`, .md", cost_of([EVALOPS, "report", "now"], folder)
    for name, limit in (("the newest 200", 200), ("every run, for a trend", runs)):
        with viewing(folder) as ask:
            listing, cost = ask(f"/api/runs?limit={limit}")
        assert len(listing["runs"]) == limit
        yield f"viewer, {name}", cost


def seconds_to_use(report: Path) -> str:
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        return "not timed, since chromium is not on PATH"
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        started = time.perf_counter()
        page.goto(report.as_uri())
        page.locator(".chip[value=newlyFixed]").click()
        page.locator(".detail h2 .badge.good").wait_for()
        return f"{time.perf_counter() - started:.2f} s ({report.stat().st_size >> 20} MiB)"


def compare(title: str, work: Callable[[Path, int], Costs], size: int, unit: str, scratch: Path) -> Path:
    """Prints the rows of one input, and gives the folder of its larger size."""
    small, large = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(2))
    usual, tenfold = dict(work(small, size)), dict(work(large, 10 * size))
    print(f"| **{title}: {size:,} and {10 * size:,} {unit}** | | | | | | |")
    for name, less in usual.items():
        more = tenfold[name]
        cpu = f"{less.cpu:.3f} | {more.cpu:.3f} | {f'{more.cpu / less.cpu:.1f}' if less.cpu else ''}"
        memory = f"{less.mebibytes:.0f} | {more.mebibytes:.0f} | {more.mebibytes / less.mebibytes:.1f}"
        print(f"| {name} | {cpu} | {memory} |", flush=True)
    return large


def main(scratch: Path) -> None:
    print(HEAD)
    folders = {
        "plain": compare("Plain", plain, int(sys.argv[1]) if sys.argv[1:] else PLAIN_CASES, "cases", scratch),
        "heavy": compare("Heavy", heavy, HEAVY_CASES, "cases", scratch),
    }
    compare("A store", store, RUNS, "runs", scratch)
    times = (f"{name}, {seconds_to_use(folder / 'out.html')}" for name, folder in folders.items())
    print(f"\nChromium opens the larger HTML report and answers a click: {'; '.join(times)}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
