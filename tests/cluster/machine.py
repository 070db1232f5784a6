"""What the harness needs of the machine: places, programs, locks and waiting.

Like all that `make cluster-up` imports, it uses only the standard library, so it needs no virtual environment.
"""

import fcntl
import os
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STATE = Path(os.environ.get("EVALOPS_CLUSTER_STATE") or ROOT / ".cluster")
KUBECONFIG = STATE / "kubeconfig"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "evalops"
NODE_TOOLS = Path(os.environ.get("KUBE_NODE_TOOLS", "/opt/k8s"))
KIND_TOOLS = CACHE / "tools"
TOOL_PATH = f"{NODE_TOOLS}/bin:{KIND_TOOLS}/bin"


class HarnessError(Exception):
    """A command failed, or a wait ran out."""


class UnavailableError(HarnessError):
    """This machine cannot provide something; the message says why."""


def in_ci():
    return os.environ.get("CI") == "true"


def environment():
    """The variables that point kubectl, helm and evalops at the test cluster, and never at the user's own."""
    return {"PATH": f"{TOOL_PATH}:{os.environ['PATH']}", "KUBECONFIG": str(KUBECONFIG)}


def run(*command, stdin=None, check=True, timeout=900):
    words = [str(word) for word in command]
    done = subprocess.run(
        words, input=stdin or "", env=os.environ | environment(), capture_output=True, text=True, timeout=timeout
    )
    if check and done.returncode:
        raise HarnessError(f"`{shlex.join(words)}` exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def succeeds(*command):
    try:
        return run(*command, check=False, timeout=30).returncode == 0
    except (FileNotFoundError, subprocess.TimeoutExpired):
        return False


def say(message):
    print(message, file=sys.stderr, flush=True)


@contextmanager
def locked(name, shared=False):
    """Hold a lock that every checkout on this machine shares. It ends with the process, however that ends."""
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as file:
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another process to finish with the {name} ({file.name})")
            fcntl.flock(file, mode)
        yield


def poll(probe, what, timeout, explain=str):
    """The first true value of `probe()`. On time-out, the error ends with `explain()`."""
    began = time.monotonic()
    while not (value := probe()):
        if (waited := time.monotonic() - began) > timeout:
            raise HarnessError(f"Waited {timeout} s for {what}\n{explain()}")
        time.sleep(min(0.25 + waited / 20, 1))  # each probe starts kubectl, which takes CPU from what it waits for
    return value
