"""How each runner is installed and started."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.measure import EVALOPS

HERE = Path(__file__).parent
PEERS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "evalops/peers"
URL = "http://127.0.0.1:8000/v1"
OPENAI = "openai[aiohttp]==3.77.0"


@dataclass(frozen=True)
class Runner:
    name: str
    command: str  # in which {width} stands for the calls at a time
    install: Callable[[], None] | None = None
    cases: int = 10_000  # for CPU time
    memory_cases: tuple[int, int] = (1000, 10_000)
    rounds: int = 3
    failure_code: int = 0  # its exit code if a case fails
    env: dict[str, str] = field(default_factory=dict)


def _pip(folder: str, *requirements: str) -> None:
    """Wheels only, so nothing of a peer runs before it is cut off from the network."""
    python = PEERS / folder / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS / folder], check=True)
    options = ["--quiet", "--disable-pip-version-check", "--only-binary", ":all:"]
    subprocess.run([python, "-m", "pip", "install", *options, *requirements], check=True)


def _search_path() -> str:
    return f"{PEERS}/node/bin{os.pathsep}{os.environ['PATH']}"


def _install_promptfoo() -> None:
    """It needs Node 22.22, which comes from conda-forge where there is micromamba, and otherwise from PATH."""
    if shutil.which("micromamba") and not (PEERS / "node").exists():
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run(["micromamba", "create", "-qy", "-p", PEERS / "node", *channel, "nodejs>=22.22"], check=True)
    if not (PEERS / "promptfoo/node_modules/.package-lock.json").exists():  # npm writes it last
        options = ["--prefix", PEERS / "promptfoo", "--ignore-scripts", "--engine-strict", "--no-audit", "--silent"]
        env = os.environ | {"PATH": _search_path()}
        subprocess.run(["npm", "install", *options, "promptfoo@0.126.0"], env=env, check=True)


_pydantic_evals = partial(_pip, "pydantic-evals", "pydantic-evals==2.85.0", OPENAI, "pycurl==7.49.1", "uvloop")
_PYDANTIC_EVALS = f"'{PEERS}/pydantic-evals/bin/python' '{HERE}/with_pydantic_evals.py' {URL} {{width}}"
_FLAT = (10_000, 100_000)
_SLOW = {"cases": 2000, "memory_cases": (200, 2000), "rounds": 1}

OURS = Runner(
    "evalops", f"'{EVALOPS}' run eval.yaml --set execution.concurrency={{width}}", memory_cases=_FLAT, failure_code=1
)
FLOOR = Runner("floor", f"'{sys.executable}' '{HERE}/floor.py' {URL} {{width}}", memory_cases=_FLAT)
RIVALS = [
    Runner("pydantic-evals, openai SDK", f"{_PYDANTIC_EVALS} openai", _pydantic_evals),
    Runner("pydantic-evals, bare aiohttp", f"{_PYDANTIC_EVALS} aiohttp", _pydantic_evals),
    Runner("pydantic-evals, tuned", f"{_PYDANTIC_EVALS} tuned", _pydantic_evals),
    Runner(
        "Inspect AI",
        f"'{PEERS}/inspect/bin/python' '{HERE}/with_inspect.py' {URL} {{width}}",
        partial(_pip, "inspect", "inspect-ai==0.3.299", OPENAI),
        **_SLOW,
    ),
    Runner(
        "promptfoo",
        # It shows, caches and stores nothing. Its pool of connections follows --max-concurrency.
        f"'{PEERS}/promptfoo/node_modules/.bin/promptfoo' eval --max-concurrency {{width}}"
        " --no-cache --no-write --no-table --no-progress-bar --no-share",
        _install_promptfoo,
        failure_code=100,
        env={
            "PATH": _search_path(),
            "NODE_COMPILE_CACHE": f"{PEERS}/promptfoo/bytecode",  # as Python has
            "PROMPTFOO_CONFIG_DIR": f"{PEERS}/promptfoo/state",  # kept, so that its database is made only once
            # The scheduler only guards against rate limits, and the server has none.
            **{
                f"PROMPTFOO_DISABLE_{part}": "1"
                for part in ("TELEMETRY", "UPDATE", "DEBUG_LOG", "ERROR_LOG", "ADAPTIVE_SCHEDULER")
            },
        },
        **_SLOW,
    ),
]
