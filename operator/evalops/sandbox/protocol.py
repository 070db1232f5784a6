"""What the client and the server agree on. One connection carries one job."""

import enum
import os
import struct
import sys
from pathlib import Path

MIB = 1 << 20
MAX_MEMORY = 512 * MIB
MAX_DISK = 64 * MIB
MAX_OUTPUT = 8 * MIB
MAX_REQUEST = 32 * MIB
MAX_VALUE = MIB
MAX_THREADS = 40
MAX_FILES = 256
MAX_OPEN_FILES = 64
MAX_REASON = 500
MAX_TIMEOUT = 3600

MEMORY_REASON = f"used more than {MAX_MEMORY // MIB} MiB of memory"
DISK_REASON = f"wrote more than {MAX_DISK // MIB} MiB of files"

REQUEST = struct.Struct("<dI")  # CPU seconds, size; then JSON: [source] or [source, case, result]
STARTED = b"+"  # sent when the job leaves the queue
REPLY = struct.Struct("<BI")  # Code, size; then the value as JSON, or the reason
TRANSFER_SECONDS = 60  # for either side to take or give a message


class Code(enum.IntEnum):
    # Zero is left out: it is what a job that never began leaves behind.
    FINISHED = 1
    FAILED = 2
    LIMIT = 3
    TIMED_OUT = 4
    FAULT = 5


def wall_seconds(cpu_seconds: float) -> float:
    """The backstop for a job that waits. One that gets a tenth of a core never meets it."""
    return 10 * cpu_seconds + 5


def server_command(socket: Path, scratch: Path, jobs: int | None, parent: int | None = None) -> list[str]:
    """Plain arguments, since even a parser of options would slow every fork. The server ends with `parent`."""
    start = "import sys, evalops.sandbox.server as server; server.main(*sys.argv[1:])"
    return [sys.executable, "-P", "-c", start, *map(str, (socket, scratch, jobs or 0, parent or 0))]


def server_environment() -> dict[str, str]:
    """Fixed settings, and of the present variables only those that the interpreter may need to start."""
    kept = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH") if name in os.environ}
    pools = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS")
    return {
        **kept,
        **dict.fromkeys(pools, "1"),
        "LC_ALL": "C.UTF-8",
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",  # the order of a set must not change a verdict between runs
        "MALLOC_ARENA_MAX": "1",
        "LD_BIND_NOW": "1",  # resolve symbols once, not in every job
        "TZ": "UTC",
    }
