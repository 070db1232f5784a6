"""Gives heavy work, and all that runs a tenant's expressions, to a bounded process of its own."""

import asyncio
import logging
import multiprocessing
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakValueDictionary

from evalops.api.fields import seconds
from evalops.controller.settings import Settings
from evalops.controller.workers.confined import Assignment, carry_out
from evalops.errors import InputError, UnavailableError
from evalops.kube.api import quantity
from evalops.metrics import WORKER_TASKS
from evalops.store.evidence import Evidence

P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger(__name__)


class WorkerError(InputError):
    """The chore passed a bound or crashed. With the same input and settings, it would again."""


class Workers:
    def __init__(self, settings: Settings) -> None:
        self._store, self._bounds = settings.store, settings.workers
        self._forks = multiprocessing.get_context("forkserver")
        self._forks.set_forkserver_preload(["evalops.controller.workers.warm"])
        self._free = asyncio.Semaphore(self._bounds.count)
        self._free_for: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def call(
        self, namespace: str, chore: Callable[Concatenate[Evidence, P], T], *arguments: P.args, **_: P.kwargs
    ) -> T:
        """`chore(the namespace's evidence, *arguments)`. One namespace gets at most half of the workers."""
        bounds = self._bounds
        assignment = Assignment(
            self._store, namespace, chore, arguments, seconds(bounds.timeout), int(quantity(bounds.memory))
        )
        async with self._free_for.setdefault(namespace, asyncio.Semaphore(max(1, bounds.count // 2))), self._free:
            receiver, sender = self._forks.Pipe(duplex=False)
            process = self._forks.Process(target=carry_out, args=(assignment, sender), daemon=True)
            try:
                result, value = await asyncio.to_thread(_see_through, process, sender, receiver)
            except asyncio.CancelledError:
                if process.pid:
                    process.kill()
                raise
        WORKER_TASKS.labels(chore.__name__, result).inc()
        if result != "done":
            raise self._error(result, value)
        answer: T = value
        return answer

    def _error(self, result: str, detail: str) -> Exception:
        advice = "simplify its templates, split its data, or raise the chart's workers"
        match result:
            case "refused":
                return InputError(detail)
            case "unavailable":
                return UnavailableError(detail)
            case "time":
                return WorkerError(f"the operator's work on it took over {self._bounds.timeout}; {advice}.timeout")
            case "memory":
                return WorkerError(f"the operator's work on it needed over {self._bounds.memory}; {advice}.memory")
        log.error("a worker crashed: %s", detail)
        return WorkerError(f"the operator's work on it crashed ({detail.splitlines()[-1]}); see the operator's log")


def _see_through(process: BaseProcess, sender: Connection, receiver: Connection) -> tuple[str, Any]:
    with receiver:
        with sender:
            process.start()
        with suppress(EOFError):
            outcome: tuple[str, Any] = receiver.recv()
            return outcome
    process.join()
    if process.exitcode in (-signal.SIGKILL, -signal.SIGTERM):  # from outside, so no fault of the chore's
        return "unavailable", "a worker process was killed"
    if process.exitcode == -signal.SIGALRM:
        return "time", None
    return "crashed", f"exit status {process.exitcode}, as when native code runs out of memory"
