"""The runner's end of one process of python_host.py."""

import asyncio
import itertools
import signal
from contextlib import suppress
from typing import Any

import msgspec

from evalops.errors import MeasurementError
from evalops.providers.secrecy import Redactor

MAX_REPLY_BYTES = 16 << 20


class CrashError(MeasurementError):
    """The process ended under a call."""


class Said(msgspec.Struct, gc=False):
    id: int = 0  # 0 is the import
    value: Any = None
    error: str | None = None
    exit: int | None = None


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Said).decode


class Process:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, redactor: Redactor) -> None:
        self.cases = 0  # that are using it
        self.shared = False  # whether it ever had two at once
        self.retired = False  # it takes no new case, and is closed after its last
        self._reader, self._writer, self._redactor = reader, writer, redactor
        self._numbers = itertools.count(1)
        self._ending: str | None = None
        self.imported: asyncio.Future[Said] = asyncio.get_running_loop().create_future()
        self._waiting = {0: self.imported}
        self._listening = asyncio.create_task(self._listen())

    async def call(self, question: dict[str, Any]) -> Said:
        if self._ending:
            raise CrashError(self._ending)
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            self._writer.write(_encode((number, question)) + b"\n")
            return await self._waiting[number]
        finally:
            del self._waiting[number]

    def close(self) -> None:
        self._listening.cancel()
        self._writer.transport.abort()

    async def _listen(self) -> None:
        try:
            self._ending = await self._deliver()
        except ValueError:
            self._ending = f"returned more than {MAX_REPLY_BYTES >> 20} MiB"
        except OSError:
            self._ending = "crashed"
        self.retired = True
        self._writer.transport.abort()
        for said in self._waiting.values():
            if not said.done():
                said.set_exception(CrashError(self._ending))

    async def _deliver(self) -> str:
        while line := await self._reader.readline():
            with suppress(msgspec.DecodeError, RecursionError):  # a crash cut it off, and the exit follows
                said = _decode(self._redactor.answer(line))
                if said.exit is not None:
                    cause = signal.strsignal(-said.exit) if said.exit < 0 else f"exit code {said.exit}"
                    return f"crashed ({cause})"
                if (waiting := self._waiting.get(said.id)) and not waiting.done():
                    waiting.set_result(said)
        return "crashed"
