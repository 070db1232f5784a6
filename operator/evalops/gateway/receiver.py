"""Queues export requests, and has one process commit them in groups. The event loop only moves their bytes."""

import asyncio
import logging
import multiprocessing
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress

from evalops.errors import UnavailableError
from evalops.gateway.replies import RefusedError
from evalops.traces import intake
from evalops.traces.intake import MAX_BYTES, Export, Receipt
from evalops.traces.sampling import Keeping

ROOM, NAMESPACE_ROOM = 4 * MAX_BYTES, 2 * MAX_BYTES  # for bodies that are being read, or wait
_LEAST_CHARGE = 64 << 10  # so that the number of waiting requests is bounded too
_GROUP_BYTES = 2 << 20
_LINGER_SECONDS = 0.2  # keeps a trickle of small requests from making a file each
log = logging.getLogger(__name__)

_Waiting = deque[tuple[Export, asyncio.Future[Receipt]]]


def _weight(export: Export) -> int:
    """About its unpacked size. The last four bytes of gzip state that."""
    return max(len(export.body), int.from_bytes(export.body[-4:], "little") if export.is_gzip else 0)


class Receiver:
    def __init__(self, store: str) -> None:
        self._store = store
        self._pool: ProcessPoolExecutor | None = None
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, _Waiting] = {}
        self._keeping: dict[str, Keeping] = {}
        self._committers: set[asyncio.Task[None]] = set()
        self._turn = asyncio.Lock()  # first come, first served, so namespaces take turns

    @contextmanager
    def room(self, namespace: str, size: int) -> Iterator[None]:
        size = max(size, _LEAST_CHARGE)
        if self._held[namespace] + size > NAMESPACE_ROOM or self._held.total() + size > ROOM:
            raise RefusedError(429, "the receiver is full; try again shortly")
        self._held[namespace] += size
        try:
            yield
        finally:
            self._held -= Counter({namespace: size})

    async def submit(self, namespace: str, keeping: Keeping, export: Export) -> Receipt:
        """Returns once what was sampled is durable."""
        if namespace not in self._waiting:
            self._waiting[namespace] = deque()
            committer = asyncio.create_task(self._drain(namespace))
            self._committers.add(committer)
            committer.add_done_callback(self._committers.discard)
        self._keeping[namespace] = keeping
        receipt: asyncio.Future[Receipt] = asyncio.get_running_loop().create_future()
        self._waiting[namespace].append((export, receipt))
        return await receipt

    async def _drain(self, namespace: str) -> None:
        waiting = self._waiting[namespace]
        while waiting:
            if sum(_weight(export) for export, _ in waiting) < _LEAST_CHARGE:
                await asyncio.sleep(_LINGER_SECONDS)
            async with self._turn:
                group, size = [], 0
                while waiting and size < _GROUP_BYTES:
                    group.append(waiting.popleft())
                    size += _weight(group[-1][0])
                receipts = await self._commit(namespace, [export for export, _ in group])
            for (_, future), receipt in zip(group, receipts, strict=True):
                with suppress(asyncio.InvalidStateError):  # its sender has gone
                    future.set_result(receipt)
        del self._waiting[namespace], self._keeping[namespace]

    async def _commit(self, namespace: str, exports: list[Export]) -> list[Receipt]:
        try:
            self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), intake.confine)
            arguments = (self._store, namespace, self._keeping[namespace], exports)
            return await asyncio.get_running_loop().run_in_executor(self._pool, intake.commit, *arguments)
        except UnavailableError as error:
            message = str(error)
        except Exception as error:
            if isinstance(error, BrokenProcessPool):
                self.close()
            message = f"the receiver's process failed with {type(error).__name__}"  # its text may quote a span
        log.warning("spans were not stored: %s", message)
        return [Receipt(503, message)] * len(exports)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)
        self._pool = None
