"""What a command costs, with every process that it starts."""

import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

EVALOPS = str(Path(sys.executable).with_name("evalops"))
SAMPLE_SECONDS = 0.05
LINGER_SECONDS = 5  # for processes that outlive the command
PR_SET_CHILD_SUBREAPER = 36


class Cost(NamedTuple):
    wall: float  # until the command itself exits
    cpu: float  # seconds, of all its processes
    mebibytes: float  # the peak of all its processes together, with shared pages counted once


def cost_of(command: list[str], folder: Path, exit_code: int = 0, env: dict[str, str] | None = None) -> Cost:
    """Through a small process of its own, since a child's peak memory starts at its parent's."""
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | (env or {})  # an installed program has its bytecode
    with tempfile.TemporaryFile() as log:
        watcher = [sys.executable, "-P", __file__, *command]
        watched = subprocess.run(watcher, cwd=folder, stdout=subprocess.PIPE, stderr=log, env=env, check=False)
        code, *cost = json.loads(watched.stdout or "[null]")
        if code != exit_code:
            log.seek(0)
            sys.exit(f"{' '.join(map(str, command))} exited {code}:\n{log.read().decode(errors='replace')[-3000:]}")
    return Cost(*cost)


def median_of(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


class _Sampler(threading.Thread):
    """Sees what the kernel's totals lack: memory that is held at once, and children whose parent ignores SIGCHLD."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.cpu: dict[psutil.Process, float] = {}
        self.peak_bytes = 0

    def run(self) -> None:
        while True:
            time.sleep(SAMPLE_SECONDS)
            family, held = psutil.Process().children(recursive=True), 0
            for process in family:
                with suppress(psutil.Error):
                    self.cpu[process] = sum(process.cpu_times()[:2])
                    if len(family) > 1:  # reading it stalls the process, and a lone one's peak is in the totals
                        held += process.memory_full_info().pss
            self.peak_bytes = max(self.peak_bytes, held)


def _watch(command: list[str]) -> None:
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("cannot adopt the command's orphans")
    sampler = _Sampler()
    sampler.start()
    started = time.perf_counter()
    pid = os.posix_spawnp(command[0], command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
    _, status, usage = os.wait4(pid, 0)
    wall, usages = time.perf_counter() - started, [usage]
    with suppress(ChildProcessError):
        while True:
            orphan, _, usage = os.wait4(-1, os.WNOHANG)
            if orphan:
                usages.append(usage)
            elif time.perf_counter() > started + wall + LINGER_SECONDS:
                sys.exit(f"it left processes behind: {psutil.Process().children()}")
            else:
                time.sleep(0.01)
    cpu = max(sum(usage.ru_utime + usage.ru_stime for usage in usages), sum(list(sampler.cpu.values())))
    peak_bytes = max(sampler.peak_bytes, *(usage.ru_maxrss << 10 for usage in usages))
    print(json.dumps([os.waitstatus_to_exitcode(status), wall, cpu, peak_bytes / 2**20]))


if __name__ == "__main__":
    _watch(sys.argv[1:])
