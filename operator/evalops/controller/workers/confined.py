"""The inside of a worker process."""

import gc
import os
import resource
import signal
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from evalops.errors import InputError, UnavailableError
from evalops.store import open_store
from evalops.store.evidence import Evidence


@dataclass(frozen=True)
class Assignment:
    store: str
    namespace: str
    chore: Callable[..., Any]
    arguments: tuple[Any, ...]
    seconds: float
    memory: int


def carry_out(assignment: Assignment, reply: Connection) -> None:
    """Sends (how it went, value). Running out of time kills the process, also in the middle of native code."""
    gc.freeze()  # a collection would copy every page that is shared with the fork server
    os.nice(5)
    signal.setitimer(signal.ITIMER_REAL, assignment.seconds)
    inherited = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (inherited + assignment.memory,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    outcome: tuple[str, Any]
    try:
        evidence = Evidence(open_store(assignment.store), assignment.namespace)
        outcome = ("done", assignment.chore(evidence, *assignment.arguments))
    except InputError as error:
        outcome = ("refused", str(error))
    except (UnavailableError, OSError) as error:
        outcome = ("unavailable", str(error))
    except MemoryError:
        outcome = ("memory", None)
    except Exception:
        outcome = ("crashed", traceback.format_exc())
    reply.send(outcome)
