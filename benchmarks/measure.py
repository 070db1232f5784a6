"""What a whole process costs."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

EVALOPS = str(Path(sys.executable).with_name("evalops"))


class Cost(NamedTuple):
    wall: float
    cpu: float  # seconds, with its threads and the children that it waited for
    mebibytes: float  # peak resident


def cost_of(command: list[str], folder: Path, exit_code: int = 0, env: dict[str, str] | None = None) -> Cost:
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env=os.environ | (env or {}))
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != exit_code:
            log.seek(0)
            sys.exit(f"{' '.join(command)} exited {process.returncode}:\n{log.read().decode()[-3000:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def median_of(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))
