"""The asyncio client: `async with local() as sandbox`, or `sandbox = await connect(path)`."""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NoReturn

from evalops.sandbox import protocol
from evalops.sandbox.protocol import MAX_REQUEST, MAX_TIMEOUT, MIB, REPLY, REQUEST, Code

Status = Literal["finished", "failed", "timedOut", "limit"]

_STATUSES: dict[int, Status] = {Code.FAILED: "failed", Code.TIMED_OUT: "timedOut", Code.LIMIT: "limit"}
_QUEUE_SECONDS = 3600


class SandboxError(Exception):
    """A fault of the sandbox. It says nothing about the job, so it must become an error, never a score."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    status: Status
    reason: str = ""  # one printable line; empty if finished
    value: Any = None  # what a finished script returned

    @property
    def finished(self) -> bool:
        return self.status == "finished"


class Sandbox:
    """Takes any number of jobs at once, from one event loop. Cancelling a call kills its job."""

    def __init__(self, path: Path, deadline: float, revive: Callable[[], None] | None = None) -> None:
        self.path = path
        self._deadline = deadline
        self._revive = revive
        self._away_since: float | None = None
        self._connections = asyncio.Semaphore(min(128, 4 * (os.cpu_count() or 1)))

    async def run_program(self, source: str, timeout: float) -> Outcome:  # noqa: ASYNC109 (CPU seconds)
        """Finishes only if the program runs to its end within `timeout` seconds of CPU time."""
        return await self._submit([source], timeout)

    async def call_script(self, source: str, case: Any, result: Any, timeout: float) -> Outcome:  # noqa: ASYNC109
        """Calls the script's `evaluate(case, result)` on JSON values."""
        return await self._submit([source, case, result], timeout)

    async def _submit(self, job: list[Any], seconds: float) -> Outcome:
        if not 0 < seconds <= MAX_TIMEOUT:
            raise ValueError(f"a time-out must be above 0 and at most {MAX_TIMEOUT} seconds, not {seconds}")
        async with self._connections:
            request = json.dumps(job, ensure_ascii=False).encode(errors="backslashreplace")
            if len(request) > MAX_REQUEST:
                return Outcome(status="limit", reason=f"the source and its data exceed {MAX_REQUEST // MIB} MiB")
            try:
                with await self._open() as server:
                    return _outcome(*await _exchange(server, request, seconds))
            except TimeoutError:
                raise SandboxError(f"the sandbox at {self.path} stopped answering") from None
            except (OSError, EOFError) as error:
                raise SandboxError(f"lost the sandbox at {self.path} during the job: {error}") from error

    async def _open(self) -> socket.socket:
        """Waits for a server that is starting. The deadline is shared, so a long queue does not wait job by job."""
        while True:
            server = socket.socket(socket.AF_UNIX)
            server.setblocking(False)
            try:
                server.connect(str(self.path))  # on a Unix socket this never has to be awaited
            except OSError as error:
                server.close()
                if self._revive:
                    self._revive()
                self._away_since = self._away_since or time.monotonic()
                if time.monotonic() - self._away_since >= self._deadline:
                    raise SandboxError(f"no sandbox at {self.path} after {self._deadline:g}s: {error}") from error
                await asyncio.sleep(min(0.25, 0.002 + (time.monotonic() - self._away_since) / 20))
            else:
                self._away_since = None
                return server


async def _exchange(server: socket.socket, request: bytes, seconds: float) -> tuple[int, bytes]:
    loop = asyncio.get_running_loop()
    received = bytearray()

    async def read(size: int) -> bytearray:
        while len(received) < size:
            if not (part := await loop.sock_recv(server, 1 << 16)):
                raise EOFError("it closed the connection")
            received.extend(part)
        taken, received[:size] = received[:size], b""
        return taken

    async with asyncio.timeout(_QUEUE_SECONDS + 4 * protocol.wall_seconds(seconds)) as deadline:
        with contextlib.suppress(ConnectionError):  # a refusal comes without the request being read
            await loop.sock_sendall(server, REQUEST.pack(seconds, len(request)) + request)
        await read(len(protocol.STARTED))
        deadline.reschedule(loop.time() + protocol.wall_seconds(seconds) + protocol.TRANSFER_SECONDS)
        code, size = REPLY.unpack(await read(REPLY.size))
        return code, bytes(await read(size))


def _not_json(constant: str) -> NoReturn:
    raise ValueError(constant)


_decode = json.JSONDecoder(parse_constant=_not_json).decode


def _outcome(code: int, body: bytes) -> Outcome:
    if code == Code.FINISHED:
        try:
            return Outcome(status="finished", value=_decode(body.decode()))
        except (ValueError, RecursionError):
            return Outcome(status="failed", reason="returned a value that cannot be read as JSON")
    text = body.decode(errors="replace")[: protocol.MAX_REASON]
    reason = "".join(character if character.isprintable() else " " for character in text)
    if code not in _STATUSES:
        raise SandboxError(reason)
    return Outcome(status=_STATUSES[code], reason=reason)


async def connect(path: Path | str, deadline: float = 60, *, revive: Callable[[], None] | None = None) -> Sandbox:
    """Waits up to `deadline` seconds for a server, now and whenever it is away. There is nothing to close.

    `revive` is called each time that the server is found to be away.
    """
    sandbox = Sandbox(Path(path), deadline, revive)
    (await sandbox._open()).close()
    return sandbox


class _LocalServer:
    def __init__(self, folder: Path, jobs: int | None) -> None:
        self.path = folder / "socket"
        self._log = folder / "log"
        self._command = protocol.server_command(self.path, folder, jobs, os.getpid())
        self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        with self._log.open("wb") as log:
            return subprocess.Popen(
                self._command,
                env=protocol.server_environment(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,  # away from the terminal, and from its Ctrl-C
            )

    def revive(self) -> None:
        status = self._process.poll()
        if status is not None and status > 0:
            raise SandboxError(f"the sandbox did not start: {self._log.read_text(errors='replace')[-500:].strip()}")
        if status is not None:
            self._process = self._start()

    def stop(self) -> None:
        self._process.terminate()
        last_resort = threading.Timer(5, self._process.kill)  # `wait(5)` would poll, and notice late
        last_resort.start()
        self._process.wait()
        last_resort.cancel()


@contextlib.asynccontextmanager
async def local(jobs: int | None = None) -> AsyncIterator[Sandbox]:
    """A server in a child process, started again if it is killed. Other processes can `connect` to its `path`."""
    if sys.platform != "linux":
        raise SandboxError(
            f"scripts and generated code cannot be confined on {sys.platform}, so none is run. "
            "Use a cluster, or a Linux virtual machine with Landlock"
        )
    with tempfile.TemporaryDirectory(prefix="evalops-", ignore_cleanup_errors=True) as folder:
        server = _LocalServer(Path(folder), jobs)
        try:
            yield await connect(server.path, revive=server.revive)
        finally:
            server.stop()
