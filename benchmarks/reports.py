"""The time and memory of reports and the viewer, against printing the same results. `SIZE...` chooses the runs."""

import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from benchmarks.measure import EVALOPS, cost_of

SIZES = (100_000, 1_000_000)
MANIFESTS = """
{apiVersion: evalops.io/v1alpha1, kind: Dataset, metadata: {name: sums},
 spec: {source: {file: cases.jsonl}}}
---
{apiVersion: evalops.io/v1alpha1, kind: Evaluator, metadata: {name: sum},
 spec: {checks: [{type: number, extract: 'A: (.*)'}]}}
---
{apiVersion: evalops.io/v1alpha1, kind: Gate, metadata: {name: release},
 spec: {rules: [{name: accuracy, metric: passRate, by: scenario, min: 0.5}]}}
---
{apiVersion: evalops.io/v1alpha1, kind: EvalRun, metadata: {name: before},
 spec: {datasets: [sums], evaluators: [sum], gates: [release], target: {recorded: {}}}}
"""


def make_runs(folder: Path, size: int) -> None:
    """`now` and its baseline. A tenth of the answers are wrong, and a case has about 500 characters of text."""
    (folder / "eval.yaml").write_text(MANIFESTS)
    for settings in ([], ["--set", "metadata.name=now", "--set", "baseline.run=before"]):
        chance = random.Random(len(settings)).random
        with (folder / "cases.jsonl").open("w") as file:
            for n in range(size):
                case = {"id": f"case-{n}", "input": f"{'A shop sells pears by the box. ' * 6}What is {n} + 1?"}
                case["output"] = f"{'First count the boxes, then the pears. ' * 8}\nA: {n + (chance() < 0.9)}"
                labels = {"scenario": f"scenario-{n % 20}", "risk": "low" if n % 5 else "high", "tags": ["sums"]}
                print(json.dumps({**case, **labels, "expected": n + 1}), file=file)
        cost_of([EVALOPS, "run", "eval.yaml", *settings], folder)


def time_commands(folder: Path) -> None:
    floor = cost_of([EVALOPS, "results", "now", "--output", "out.jsonl"], folder)
    for command, name in (("report", "out.html"), ("report", "out.xml"), ("results", "out.parquet"), ("export", "out")):
        cost = cost_of([EVALOPS, command, "now", "--output", name], folder)
        print(
            f"  {command} {name}: {cost.wall:.1f} s, {cost.cpu:.1f} s of CPU, {cost.cpu / floor.cpu:.1f}x that of "
            f"`results`; peak {cost.mebibytes:.0f} MiB"
        )


def time_page(report: Path) -> None:
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        print("  chromium is not on PATH, so the page was not timed")
        return
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        started = time.perf_counter()
        page.goto(report.as_uri())
        page.locator(".chip[value=newlyFixed]").click()
        page.locator(".detail h2 .badge.good").wait_for()
        spent = time.perf_counter() - started
    print(f"  the report ({report.stat().st_size >> 20} MiB) opened and answered a click in {spent:.2f} s")


def time_viewer(folder: Path, size: int) -> None:
    with subprocess.Popen([EVALOPS, "view", "--no-open"], cwd=folder, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            origin, token = viewer.stdout.readline().strip().split("/#/?token=")
            opener, times = urllib.request.build_opener(urllib.request.ProxyHandler({})), []
            asks = {"opening": "", "last page": f"/results?offset={size - 50}", "search": "/results?search=is+777"}
            for name, path in asks.items():
                started = time.perf_counter()
                opener.open(urllib.request.Request(f"{origin}/api/runs/now{path}", None, {"X-Evalops-Token": token}))
                times.append(f"{name} {time.perf_counter() - started:.2f} s")
            (peak,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{viewer.pid}/status").read_text())
            print(f"  view: {', '.join(times)}; peak {int(peak) >> 10} MiB")
        finally:
            viewer.terminate()


def main() -> None:
    for size in list(map(int, sys.argv[1:])) or SIZES:
        with tempfile.TemporaryDirectory() as name:
            print(f"{size:,} cases, and a baseline of as many", flush=True)
            make_runs(folder := Path(name), size)
            time_commands(folder)
            time_page(folder / "out.html")
            time_viewer(folder, size)


if __name__ == "__main__":
    main()
