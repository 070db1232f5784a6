"""Serves one Python function to a runner: python -c SOURCE FUNCTION (port:N | fd:N).

This file runs in other people's images, so it uses only the standard library of Python 3.8.
Each connection gets a fresh process, which imports the function and then answers JSON lines.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import inspect
import json
import os
import queue
import select
import signal
import socket
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any

GRACE_SECONDS = 1  # for exit handlers, once the runner has hung up
EXTRAS = {
    "messages": "messages",
    "turn": "turn",
    "conversation_id": "conversationId",
    "conversationId": "conversationId",
}


def load(reference: str) -> Any:
    place, _, name = reference.rpartition(":")
    if place.endswith(".py"):
        path = Path(place).resolve()
        if not path.is_file():
            raise FileNotFoundError(f"there is no file {path}")
        sys.path.insert(0, str(path.parent))
        spec: Any = importlib.util.spec_from_file_location(path.stem, path)
        found = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(found)
    else:
        sys.path.insert(0, str(Path.cwd()))
        found = importlib.import_module(place)
    for step in name.split("."):
        found = getattr(found, step)
    return found


def describe(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
    own = [frame for frame in frames if frame.filename.startswith(sys.path[0])] or frames
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {str(error)[:600]}{where}"


def plain(value: Any) -> Any:
    """SDKs return pydantic models and dataclasses, and states hold dates and decimals."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if type(value).__name__ in ("Decimal", "UUID"):
        return float(value) if type(value).__name__ == "Decimal" else str(value)
    raise TypeError(f"it returned a {type(value).__name__}, which is not JSON")


class Worker:
    """Calls a blocking function on a thread for each case in flight, and an async one on one event loop."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.sending, self.starting = threading.Lock(), threading.Lock()
        self.idle = threading.Semaphore(0)
        self.requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.loop: Any = None

    def send(self, message: Any) -> None:
        line = json.dumps(message, default=plain, allow_nan=False, ensure_ascii=False).encode(errors="replace")
        with self.sending, contextlib.suppress(OSError):
            self.connection.sendall(line + b"\n")

    def serve(self, reference: str) -> None:
        try:
            self.function = load(reference)
            signature = inspect.signature(self.function)
            self.extras = [name for name in list(signature.parameters)[2:] if name in EXTRAS]
            try:
                signature.bind(None, None, **dict.fromkeys(self.extras))
            except TypeError:
                raise TypeError(f"it must take (input, context), and takes {signature}") from None
        except BaseException as error:
            self.send({"error": describe(error)})
            return
        self.send({})
        with contextlib.suppress(OSError):
            for line in self.connection.makefile("rb"):
                if not self.idle.acquire(blocking=False):
                    threading.Thread(target=self.work, daemon=True).start()
                self.requests.put(json.loads(line))

    def work(self) -> None:
        while True:
            number, question = self.requests.get()
            try:
                extras = {name: question[EXTRAS[name]] for name in self.extras}
                value = self.function(question["input"], question["context"], **extras)
                self.send({"id": number, "value": self.awaited(value) if inspect.isawaitable(value) else value})
            except BaseException as error:
                self.send({"id": number, "error": describe(error)})
            self.idle.release()

    def awaited(self, awaitable: Any) -> Any:
        import asyncio

        async def settle() -> Any:
            try:
                return await awaitable, None
            except BaseException as error:  # SystemExit would stop the loop under every other case
                return None, error

        with self.starting:
            if self.loop is None:
                self.loop = asyncio.new_event_loop()
                threading.Thread(target=self.loop.run_forever, daemon=True).start()
        value, error = asyncio.run_coroutine_threadsafe(settle(), self.loop).result()
        if error is not None:
            raise error
        return value


def supervise(connection: socket.socket, reference: str) -> None:
    """Says how the worker ended, and ends it, whatever it is stuck in, when the runner hangs up or dies."""
    worker = os.fork()
    if not worker:
        os.setpgid(0, 0)
        Worker(connection).serve(reference)
        sys.exit()

    def end() -> None:
        with contextlib.suppress(OSError):
            os.killpg(worker, signal.SIGKILL)

    def end_after_hang_up() -> None:
        poll = select.poll()
        poll.register(connection, select.POLLHUP | getattr(select, "POLLRDHUP", 0))
        poll.poll()
        time.sleep(GRACE_SECONDS)
        end()

    threading.Thread(target=end_after_hang_up, daemon=True).start()
    status = os.waitpid(worker, 0)[1]
    end()  # what it started
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    with contextlib.suppress(OSError):
        connection.sendall(b'\n{"exit": %d}\n' % code)
    os._exit(0)


def main(reference: str, place: str) -> None:
    del sys.argv[1:]
    os.dup2(2, 1)  # the runner's standard output is for its results
    sys.stdout = sys.stderr
    kind, _, number = place.partition(":")
    if kind == "fd":
        os.set_inheritable(int(number), False)
        supervise(socket.socket(fileno=int(number)), reference)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # a container's first process ignores it by default
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    server = socket.create_server(("127.0.0.1", int(number)))
    while True:
        connection = server.accept()[0]
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not os.fork():
            server.close()
            for handled in (signal.SIGTERM, signal.SIGCHLD):
                signal.signal(handled, signal.SIG_DFL)
            supervise(connection, reference)
        connection.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
