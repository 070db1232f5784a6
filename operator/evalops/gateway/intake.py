"""Stores together the batches that a run's shards send together, so that a write's latency limits no run."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from evalops.errors import InputError
from evalops.lifecycle.ledger import Batch, Ledger

GROUP_BYTES = 4 << 20  # unpacked; the batch that passes it still belongs to the group
# After a write, for each shard that runs. A run of 1,000 then leaves ten objects a second, however quick the store.
PAUSE_SECONDS = 1e-4
# After a write, for each CPU second that it took, while other runs are under way. A run of recorded answers has no
# target to wait for, and would otherwise keep the operator, and its node, too busy for them.
YIELD_SECONDS = 3
OVERDUE_SECONDS = 2  # a shard sends no heartbeat while its batch waits, so a run that is behind does not yield


@dataclass(eq=False)
class _Post:
    shard: int
    packed: bytes
    outcome: "asyncio.Future[Exception | None]"
    arrived: float = field(default_factory=time.monotonic)


class Intake:
    def __init__(self, ledger: Ledger, turns: asyncio.Semaphore, has_company: Callable[[], bool]) -> None:
        """A run holds one of the `turns` at a time, so however many shards it has, others do not wait behind them."""
        self._ledger, self._turns, self._has_company = ledger, turns, has_company
        self._waiting: deque[_Post] = deque()
        self._writer: asyncio.Task[None] | None = None

    async def accept(self, shard: int, packed: bytes) -> None:
        """As `Ledger.accept`."""
        self._waiting.append(post := _Post(shard, packed, asyncio.get_running_loop().create_future()))
        self._writer = self._writer or asyncio.create_task(self._write_all())
        if error := await asyncio.shield(post.outcome):
            raise error

    async def _write_all(self) -> None:
        try:
            while self._waiting:
                async with self._turns:
                    outcomes, was_full, cpu_seconds = await asyncio.to_thread(self._write_group)
                for post, error in outcomes:
                    post.outcome.set_result(error)
                gathering = 0 if was_full else PAUSE_SECONDS * self._ledger.plan.parallelism
                await asyncio.sleep(max(gathering, YIELD_SECONDS * cpu_seconds if self._should_yield() else 0))
        finally:
            self._writer = None

    def _should_yield(self) -> bool:
        is_behind = self._waiting and time.monotonic() - self._waiting[0].arrived > OVERDUE_SECONDS
        return self._ledger.plan.spec.target.recorded is not None and not is_behind and self._has_company()

    def _write_group(self) -> tuple[list[tuple[_Post, Exception | None]], bool, float]:
        """A batch that is refused fails alone. If the store fails, all do."""
        posts: list[_Post] = []
        batches: list[Batch] = []
        refusals: dict[_Post, Exception] = {}
        size, fault, began = 0, None, time.thread_time()
        try:
            while self._waiting and size < GROUP_BYTES:
                posts.append(post := self._waiting.popleft())
                try:
                    batches.append(self._ledger.read(post.shard, post.packed))
                    size += batches[-1].size
                except InputError as error:
                    refusals[post] = error
            self._ledger.store(batches)
        except Exception as error:
            fault = error
        return [(post, refusals.get(post, fault)) for post in posts], size >= GROUP_BYTES, time.thread_time() - began
