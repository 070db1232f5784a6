"""A real, small model behind an OpenAI-protocol server. `python -m tests.model_server` installs it."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.cluster.machine import CACHE, HarnessError, in_ci, locked, poll, run, say, succeeds

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# In an environment of its own: PyTorch is large, and its pins are not the project's.
REQUIREMENTS = ["torch==2.13.0", "transformers[serving]==5.27.1", "requests", "pillow"]
VENV = CACHE / "model-server"
RECEIPT = VENV / "installed.json"
WANTED = json.dumps([MODEL, *REQUIREMENTS])

# A program, not a function, because it must run in the server's network.
ASK = """
import sys, urllib.request
request = urllib.request.Request(sys.argv[1], sys.argv[2].encode(), {"Content-Type": "application/json"})
urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()
"""


def is_installed():
    return RECEIPT.exists() and RECEIPT.read_text() == WANTED


def install():
    with locked("model-server"):
        if is_installed():
            return
        say(f"Installing {MODEL} and its server in {VENV}")
        run(sys.executable, "-m", "venv", VENV)
        run(VENV / "bin/python", "-m", "pip", "install", "--quiet", *REQUIREMENTS, timeout=3600)
        download = f"import transformers; transformers.pipeline('text-generation', {MODEL!r})"
        run(VENV / "bin/python", "-c", download)
        RECEIPT.write_text(WANTED)


@contextmanager
def serving(address="127.0.0.1", prefix=()):
    """Run the server, under the command `prefix`, and give its base URL once the model has answered."""
    if not is_installed():
        (pytest.fail if in_ci() else pytest.skip)("the model server is not installed: run `make model-server`")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    url = f"http://{address}:{port}/v1"
    command = [*prefix, VENV / "bin/transformers", "serve", "--host", address, "--port", str(port)]
    greeting = json.dumps({"model": MODEL, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1})
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, env=offline, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as server,
    ):
        output = Path(log.name).read_text

        def answers():
            if server.poll() is not None:
                raise HarnessError(f"The model server exited {server.returncode}:\n{output()}")
            # The probe is a process, which would slow the start if it ran throughout.
            listening = "Uvicorn running" in output()
            return listening and succeeds(*prefix, sys.executable, "-c", ASK, f"{url}/chat/completions", greeting)

        try:
            poll(answers, "the model server to answer", 240, output)
            yield url
        finally:
            server.kill()


@pytest.fixture(scope="session")
def model_server():
    """The base URL, ending in /v1, of a server that has loaded MODEL."""
    with serving() as url:
        yield url


if __name__ == "__main__":
    try:
        install()
    except HarnessError as error:
        sys.exit(str(error))
