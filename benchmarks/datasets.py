"""The CPU and peak memory of each command that reads data, at a usual size and ten times that."""

import http.server
import re
import shlex
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import EVALOPS, Cost, cost_of

MAX_MEBIBYTES = 256  # for a million cases
MAX_GROWTH = 15  # of CPU past start-up, for ten times the work
NOISE = 0.025  # CPU seconds by which start-ups differ
# For each set of files in data_files: a small size, which gives the start-up, a usual one, and ten times that.
SIZES = {
    "formats": (1, 2_000, 20_000),
    "projects": (4, 200, 2_000),
    "traces": (1, 1_000, 10_000),
    "short_cases": (1, 100_000, 1_000_000),
}
FORMATS = ("jsonl", "json", "yaml", "csv", "tsv", "xlsx", "parquet", "csv.gz", "jsonl.zst")
TEMPLATES = """--set 'fields.input={{ row.input | trim }}' --set 'fields.scenario=T{{ row.ticket[-1] }}'"""


class Job(NamedTuple):
    title: str
    arguments: str
    says: str = "^{n:,} cases?,"  # a pattern in its output, which shows that the work was done
    exit_code: int = 0


JOBS = {
    "formats": [
        *(Job(f"`dataset show`, {form}", f"dataset show cases.{form}") for form in FORMATS),
        Job("`dataset show`, csv of 100 columns", "dataset show wide.csv"),
        Job("`dataset show`, transcripts of 10 messages", "dataset show traces.jsonl"),
        Job("`dataset show`, two `fields` templates", f"dataset show cases.jsonl {TEMPLATES}"),
        Job("`dataset push`", "dataset push cases.jsonl", "^sha256:"),
        Job("`dataset diff`", "dataset diff cases.jsonl edited.jsonl", "0 added, 0 removed, [1-9].* changed", 1),
        Job("`dataset export`, jsonl", "dataset export cases.jsonl", "T-{last:07}"),
        Job("`dataset export`, csv", "dataset export cases.jsonl --format csv", "T-{last:07}"),
        Job("`dataset export`, xlsx", "dataset export cases.jsonl --format xlsx", "xl/worksheets/sheet1.xml"),
        Job("`init`", "init cases.csv", "for {n:,} case"),
        Job("`import promptfoo`", "import promptfoo tests.yaml", "Wrote {n:,} case"),
        Job("`run` to its first call, 50,000-character prompt checked", "run leaked.yaml llm.yaml", "prompt", 1),
        Job("`run`, every case failing", "run failing.yaml", "{n:,} failed", 1),
        Job("`dataset promote` of that run", "dataset promote failing", "Added .* drafted"),
    ],
    "projects": [Job("`validate`, objects in files of four", "validate project", "{n:,} objects: valid")],
    "traces": [
        Job("`dataset show`, otlp, traces of 4 spans", "dataset show spans.jsonl --set format=otlp"),
        Job("`run` on a window of such traces", "run monitor.yaml", "{n:,} of {n:,} cases passed"),
    ],
    "short_cases": [
        Job(f"`dataset show`, short cases, {form}", f"dataset show short.{form}")
        for form in ("jsonl", "csv", "parquet")
    ],
}


class _NoKey(http.server.BaseHTTPRequestHandler):
    """Stops a run at its first call, by when every case has been checked against the prompt."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        with suppress(ConnectionError):  # the run leaves at the first reply
            self.send_error(401)

    def log_message(self, *_: object) -> None:
        pass


def measure(job: Job, folder: Path, count: int) -> Cost:
    cost = cost_of(["sh", "-c", f"exec {shlex.quote(EVALOPS)} {job.arguments} >said"], folder, job.exit_code)
    said = (folder / "said").read_text(errors="replace")
    if not re.search(job.says.format(n=count, last=max(count - 2, 0)), said, re.MULTILINE):
        sys.exit(f"evalops {job.arguments} did not do its work: {said[-1000:]}")
    return cost


def costs_at(files: str, count: int, port: int) -> list[Cost]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        writing = [sys.executable, "-m", "benchmarks.data_files", files, str(count), name]
        subprocess.run(writing, cwd=Path(__file__).parents[1], check=True)
        provider = "apiVersion: evalops.io/v1alpha1\nkind: Provider\nmetadata: {name: llm}\n"
        (folder / "llm.yaml").write_text(f"{provider}spec: {{protocol: openai, url: 'http://127.0.0.1:{port}'}}")
        return [measure(job, folder, count) for job in JOBS[files]]


def main() -> None:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _NoKey)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    missed = []
    print("| Command | Usual size | CPU s: start-up, usual, 10x | Growth | µs each | Peak MiB: usual, 10x | Growth |")
    print("|---|---|---|---|---|---|---|")
    for files in sys.argv[1:] or SIZES:
        _, size, tenfold = SIZES[files]
        by_size = [costs_at(files, count, server.server_port) for count in SIZES[files]]
        for job, least, usual, large in zip(JOBS[files], *by_size, strict=True):
            work, more_work = usual.cpu - least.cpu, max(large.cpu - least.cpu, 0)
            cells = (
                f"{job.title} | {size:,} | {least.cpu:.2f}, {usual.cpu:.2f}, {large.cpu:.2f}",
                f"{more_work / work:.0f}x" if work > NOISE else "-",
                f"{more_work / tenfold * 1e6:,.0f} | {usual.mebibytes:.0f}, {large.mebibytes:.0f}",
                f"{large.mebibytes / usual.mebibytes:.1f}x",
            )
            print(f"| {' | '.join(cells)} |", flush=True)
            if more_work > MAX_GROWTH * (max(work, 0) + 4 * NOISE) or large.mebibytes >= MAX_MEBIBYTES:
                missed.append(job.title)
    print(f"\nCPU growth and µs each leave out start-up. A dash is for under {NOISE} s of work at the usual size.")
    if missed:
        sys.exit(f"missed: over {MAX_GROWTH}x the CPU, or {MAX_MEBIBYTES} MiB: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
