"""Keeps one worker a slot alive. The socket's backlog is the queue."""

import contextlib
import gc
import importlib
import json
import math
import os
import signal
import socket
import sys
import time
from pathlib import Path
from typing import NoReturn

from evalops.sandbox import job, kernel, landlock, seccomp
from evalops.sandbox.protocol import MAX_DISK, MAX_MEMORY
from evalops.sandbox.worker import Worker

# Every module here slows every fork, so only those that many jobs need.
_WARM = ("collections", "copy", "itertools", "math", "re", "string", "typing")
_REHEARSAL = """
from typing import List
def evaluate(case: List[str], result: List[float]) -> List[int]:
    return [len(key) for key in case]
"""
_SIGNALS = {signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


def capacity(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """One job a core, within the container's CPU quota, and no more than its memory holds at their limits."""

    def numbers(*names: str) -> list[int]:
        words = [word for name in names if (cgroup / name).exists() for word in (cgroup / name).read_text().split()]
        return [int(word) for word in words if word.isdigit()]  # "max" and -1 mean no limit

    slots = [len(os.sched_getaffinity(0))]
    if len(quota := numbers("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")) == 2:
        slots.append(math.ceil(quota[0] / quota[1]))
    memory = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    memory += numbers("memory.max", "memory/memory.limit_in_bytes")
    slots.append(min(memory) // (MAX_MEMORY + 2 * MAX_DISK))
    return max(1, min(slots))


def main(socket_path: str, folder: str, jobs: str, parent: str) -> NoReturn:
    """Takes the arguments of `protocol.server_command`."""
    path = Path(socket_path)
    scratch = Path(folder).resolve() / f"{path.name}.jobs"
    try:
        _serve(path, scratch, int(jobs) or capacity(), int(parent) or None)
    except OSError as error:
        sys.exit(f"The sandbox cannot serve on {path} with its files in {scratch}: {error}")
    os._exit(0)  # a CLI waits for this, and nothing is left to flush


def _serve(path: Path, scratch: Path, slots: int, parent: int | None) -> None:
    # Blocked signals are delivered even to PID 1, which ignores those that it has no handler for.
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.umask(0o077)
    scratch.mkdir(exist_ok=True)
    if scratch.lstat().st_uid != os.geteuid():
        raise PermissionError("that folder belongs to another user")
    readable = landlock.readable_paths()
    calls: seccomp.Filter | OSError
    try:
        calls = seccomp.Filter()
    except OSError as error:
        calls = error  # each job is told, which says more than a container that keeps restarting
    _warm_up(readable)
    listener = _listen(path)
    server = os.getpid()

    def start(folder: Path) -> int:
        if pid := os.fork():
            return pid
        _work(server, listener, folder, readable, calls)

    workers = {start(folder): folder for folder in (scratch / str(slot) for slot in range(slots))}
    try:
        while parent in (None, os.getppid()):
            received = signal.sigtimedwait(_SIGNALS, 1)
            if received and received.si_signo != signal.SIGCHLD:
                break
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:  # as PID 1, orphans too
                if folder := workers.pop(ended[0], None):
                    if ended[1]:
                        time.sleep(0.1)  # a worker that cannot start must not spin
                    workers[start(folder)] = folder
    finally:
        path.unlink(missing_ok=True)
        for pid in workers:
            os.kill(pid, signal.SIGKILL)
        for pid in workers:
            os.waitpid(pid, 0)
        with contextlib.suppress(OSError):
            for folder in (*scratch.iterdir(), scratch):
                _remove(folder)


def _warm_up(readable: list[Path]) -> None:
    for name in _WARM:
        importlib.import_module(name)
    sys.path[:] = [entry for entry in sys.path if any(map(Path(entry).is_relative_to, readable))]
    sys.argv[:] = ["program.py"]
    sys.dont_write_bytecode = True
    for _ in range(12):  # enough for the interpreter to specialise the code that every job runs
        job.run(json.dumps([_REHEARSAL, {}, {}]).encode())
    gc.collect()
    gc.freeze()  # a collection in a job would otherwise copy every inherited page


def _listen(path: Path) -> socket.socket:
    with socket.socket(socket.AF_UNIX) as probe:
        if probe.connect_ex(str(path)) == 0:
            raise FileExistsError("another server listens there")
    if path.is_socket():
        path.unlink()
    listener = socket.socket(socket.AF_UNIX)
    # The runner has another UID, so the folder decides who may connect.
    mask = os.umask(0o111)
    listener.bind(str(path))
    os.umask(mask)
    listener.listen(socket.SOMAXCONN)
    return listener


def _work(
    server: int, listener: socket.socket, folder: Path, readable: list[Path], calls: seccomp.Filter | OSError
) -> NoReturn:
    try:
        kernel.die_with(server)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        folder.mkdir(exist_ok=True)
        # Clearing up after a killed worker also reads a job's file names, so it too ends this one.
        if not any(folder.iterdir()):
            Worker(folder, readable, calls).serve(listener)
        if any(folder.iterdir()):
            _remove(folder)
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
        os._exit(1)
    os._exit(0)


def _remove(folder: Path) -> None:
    try:
        folder.rmdir()
    except OSError:
        import shutil  # slow to load, and most jobs leave no file

        shutil.rmtree(folder)
