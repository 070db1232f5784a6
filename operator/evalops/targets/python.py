"""A Python function. Its process is started afresh, never forked from ours, and is sent only what a target may see."""

import asyncio
import os
import shutil
import socket
import sys
from functools import partial
from pathlib import Path
from time import monotonic

from evalops.api.fields import seconds
from evalops.api.plan import PinnedProvider
from evalops.api.provider import KeyRef
from evalops.api.records import Answer, Case, Work
from evalops.api.targets import PythonTarget
from evalops.errors import FatalRunError, MeasurementError
from evalops.facilities import Facilities, read_credential
from evalops.providers.clock import Clock
from evalops.targets.conversation import Question, converse
from evalops.targets.python_process import MAX_REPLY_BYTES, CrashError, Process
from evalops.targets.reports import reported_answer
from evalops.targets.sidecar import PYTHON_PORT, dial, python_command, sidecar_variables, when_started
from evalops.text import quote

ALONE_AT_ONCE = 2  # processes for the cases that a crash interrupted
HOPELESS_CRASHES = 20


class Function:
    def __init__(self, spec: PythonTarget, facilities: Facilities) -> None:
        self._spec, self._facilities = spec, facilities
        self._timeout = seconds(facilities.plan.spec.execution.case_timeout)
        self._current: Process | None = None
        self._open: set[Process] = set()
        self._children: list[asyncio.subprocess.Process] = []
        self._starting, self._alone = asyncio.Lock(), asyncio.Semaphore(ALONE_AT_ONCE)
        self._spares: list[Process] = []
        self._crashes, self._ever_answered = 0, False

    async def answer(self, work: Work) -> Answer:
        process = await self.process()
        try:
            try:
                answer = await self._answer_in(process, work.case)
            except CrashError:
                if not process.shared:
                    raise
                answer = await self._answer_alone(work.case)
        except CrashError as error:
            self._crashes += 1
            if self._crashes >= HOPELESS_CRASHES and not self._ever_answered:
                raise FatalRunError("TargetCrashed", f"{error}, on {self._crashes} cases, and answered none") from None
            raise
        self._ever_answered = True
        return answer

    async def process(self) -> Process:
        async with self._starting:
            if self._current is None or self._current.retired:
                self._current = await self._start()
            return self._current

    async def close(self) -> None:
        for process in self._open:
            process.close()
        await asyncio.gather(*(child.wait() for child in self._children))

    async def _answer_alone(self, case: Case) -> Answer:
        """Only by itself does a case show whether a crash was its own."""
        async with self._alone:
            self._spares = [process for process in self._spares if not process.retired]
            process = self._spares.pop() if self._spares else await self._start()
            try:
                return await self._answer_in(process, case)
            finally:
                self._spares.append(process)

    async def _answer_in(self, process: Process, case: Case) -> Answer:
        """A conversation stays in one process, which may be keeping its state."""
        clock = Clock(self._timeout)
        process.cases += 1
        process.shared |= process.cases > 1
        try:
            return await converse(case, partial(self._ask, process, clock), clock)
        finally:
            process.cases -= 1
            if process.retired and not process.cases:
                process.close()
                self._open.discard(process)

    async def _ask(self, process: Process, clock: Clock, question: Question) -> Answer:
        title, started = self._spec.function, monotonic()
        try:
            async with asyncio.timeout(clock.left):
                said = await process.call(question)
        except TimeoutError:
            process.retired = True  # a thread cannot be stopped, but its process can
            raise clock.expired(title) from None
        except CrashError as error:
            raise CrashError(f"{title} {error}") from None
        elapsed = monotonic() - started
        clock.left -= elapsed
        clock.latency += elapsed
        if said.error is not None:
            raise MeasurementError(f"{title} raised {said.error}")
        if isinstance(value := said.value, dict) and "output" in value:
            return reported_answer(value["output"], value.get("trace"), value.get("usage"))
        if not isinstance(value, str | int | float):
            raise MeasurementError(f"{title} must return text or {{output, trace, usage}}, and gave {quote(value)}")
        return reported_answer(value, None, None)

    async def _start(self) -> Process:
        title, plan = self._spec.function, self._facilities.plan
        connect = partial(dial, PYTHON_PORT, MAX_REPLY_BYTES) if self._facilities.in_pod else self._spawn
        streams = await when_started(connect, plan, f"the Python of image {self._spec.image} did not start")
        process = Process(*streams, self._facilities.redactor)
        self._open.add(process)
        try:
            said = await when_started(lambda: process.imported, plan, f"{title} was not imported")
        except CrashError as error:
            raise FatalRunError("CannotStart", f"{title} {error} while it was imported") from None
        if said.error is not None:
            raise FatalRunError("CannotStart", f"{title} cannot be loaded: {said.error}")
        return process

    async def _spawn(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        wanted = sidecar_variables(self._spec, self._facilities.plan)
        variables = {name: _value_here(name, value) for name, value in wanted.items()}
        ours, theirs = socket.socketpair()
        with theirs:
            child = await asyncio.create_subprocess_exec(
                *python_command(self._spec.function, _interpreter(), f"fd:{theirs.fileno()}"),
                cwd=self._facilities.laptop.folder,
                env=os.environ | variables,
                stdin=asyncio.subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is ours to handle
            )
        self._children = [*(each for each in self._children if each.returncode is None), child]
        return await asyncio.open_connection(sock=ours, limit=MAX_REPLY_BYTES)


def _value_here(name: str, value: str | KeyRef | PinnedProvider) -> str:
    if isinstance(value, PinnedProvider):
        return read_credential(value.name, value.spec, in_pod=False) or ""
    if isinstance(value, str):
        return value
    if name not in os.environ:
        raise FatalRunError("CredentialMissing", f"only a cluster reads Secret {value.name}; set the variable {name}")
    return os.environ[name]


def _interpreter() -> str:
    """The active virtual environment has the agent's packages, also when evalops was installed apart from it."""
    active = os.environ.get("VIRTUAL_ENV")
    return (active and shutil.which("python", path=Path(active, "bin"))) or sys.executable


async def open_target(spec: PythonTarget, facilities: Facilities) -> Function:
    if not facilities.in_pod:
        facilities.redactor.add(os.environ.get(variable.name, "") for variable in spec.env if variable.value_from)
    function = Function(spec, facilities)
    facilities.stack.push_async_callback(function.close)
    await function.process()
    return function
