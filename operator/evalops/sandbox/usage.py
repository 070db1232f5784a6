"""Measures, from outside a job, what rlimits cannot bound."""

import contextlib
import os
import re
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from evalops.sandbox.protocol import DISK_REASON, MAX_DISK, MAX_FILES, MAX_MEMORY, MEMORY_REASON

_MEMORY = re.compile(rb"^(?:RssAnon|VmPTE|VmSwap):\s+(\d+) kB", re.MULTILINE)
_GONE = (FileNotFoundError, ProcessLookupError, NotADirectoryError)  # the job runs on while it is measured


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime((~pid << 3) | 2)  # clock_getcpuclockid(3)


def threads(pid: int) -> list[Path]:
    return list(Path(f"/proc/{pid}/task").iterdir())


def excess(pid: int, scratch: Path | None) -> str | None:
    """The limit that a job is over, if any. `scratch` is given once it has made a file."""
    unnamed: dict[int, int] = {}
    for thread in threads(pid):  # the first may have ended before the others
        # The kernel hands an exiting process's entries to root.
        with contextlib.suppress(*_GONE, PermissionError):
            if sizes := _MEMORY.findall((thread / "status").read_bytes()):
                if sum(map(int, sizes)) * 1024 > MAX_MEMORY:
                    return MEMORY_REASON
                if scratch:
                    unnamed = _deleted_files(thread, scratch)
                break
    return _excess_files(scratch, unnamed) if scratch else None


def _excess_files(scratch: Path, sizes: dict[int, int]) -> str | None:
    try:
        for count, entry in enumerate(_entries(str(scratch)), len(sizes) + 1):
            if count > MAX_FILES:
                return f"made more than {MAX_FILES} files"
            sizes[entry.st_ino] = entry.st_size
    except OSError as error:
        return f"made files that cannot be measured: {error.strerror}"
    return DISK_REASON if sum(sizes.values()) > MAX_DISK else None


def _entries(folder: str) -> Iterator[os.stat_result]:
    with contextlib.suppress(*_GONE):
        for entry in list(os.scandir(folder)):
            with contextlib.suppress(*_GONE):
                yield entry.stat(follow_symlinks=False)
                if entry.is_dir(follow_symlinks=False):
                    yield from _entries(entry.path)


def _deleted_files(thread: Path, scratch: Path) -> dict[int, int]:
    """Sizes by inode of files that have no name but still take space."""
    sizes = _open_deleted_files(thread)
    # One that only a mapping holds cannot be measured, so it counts at the largest size that it can have.
    if _mapped_deleted_files(thread, scratch) - sizes.keys():
        sizes = _open_deleted_files(thread) | sizes  # it may have been opened, or unmapped, since the first look
        sizes = dict.fromkeys(_mapped_deleted_files(thread, scratch), MAX_DISK) | sizes
    return sizes


def _open_deleted_files(thread: Path) -> dict[int, int]:
    sizes = {}
    for descriptor in (thread / "fd").iterdir():
        with contextlib.suppress(*_GONE):
            file = descriptor.stat()
            if stat.S_ISREG(file.st_mode) and not file.st_nlink:
                sizes[file.st_ino] = file.st_size
    return sizes


def _mapped_deleted_files(thread: Path, scratch: Path) -> set[int]:
    pattern = rb" (\d+) +" + re.escape(bytes(scratch)) + rb"/.* \(deleted\)\n"
    return set(map(int, re.findall(pattern, (thread / "maps").read_bytes())))
