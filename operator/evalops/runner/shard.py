"""Runs what is left of one shard, in bounded memory."""

import asyncio
from collections.abc import Iterator
from typing import IO, Any, Protocol

import msgspec

from evalops.analysis.reasons import Reasons
from evalops.api.plan import Plan
from evalops.api.records import Result, Work, unanswered
from evalops.api.wire import MAX_RESULT_BYTES, Ack
from evalops.runner.examiner import Examiner
from evalops.runner.outbox import Outbox
from evalops.store.evidence import decode_work
from evalops.store.lines import read_lines

FIRST_WORKERS = 4
_encode = msgspec.json.Encoder().encode


class Link(Protocol):
    """A shard's way to the run's ledger: the gateway on a cluster, the store itself on a laptop."""

    async def work(self) -> IO[bytes]:
        """The shard's work list."""

    async def stored(self) -> bytes:
        """See `Ledger.stored`."""

    async def post(self, batch: bytes) -> Ack:
        """Returns once the batch is durable. An empty one only asks for news."""


class _Alarm:
    """Under stopWhenBlocked, the results after which a shard asks at once whether to go on."""

    def __init__(self, plan: Plan) -> None:
        self._reasons = Reasons(plan)
        self._results = self._failures = 0
        # Each result lets one more worker in, so the likeliest failures are known before many calls are made.
        self.entry = asyncio.Semaphore(FIRST_WORKERS)

    def rings_for(self, result: Result) -> bool:
        """At each doubling, which costs few round trips. Counting results lets it hear of other shards' failures."""
        self._results += 1
        if result.outcome != "failed":
            return self._results.bit_count() == 1
        self._failures += 1
        return 1 in (self._failures.bit_count(), self._results.bit_count()) or self._reasons.is_critical(result)


async def run_shard(examiner: Examiner, shard: int, link: Link) -> None:
    """Raises FatalRunError, after it has delivered what was finished, if the run cannot go on."""
    plan = examiner.facilities.plan

    async def post(batch: bytes) -> Ack:
        ack = await link.post(batch)
        examiner.facilities.share(ack.shares)
        return ack

    if (await post(b"")).stop:
        return
    stored = await link.stored()
    with await link.work() as file:
        lines = zip(plan.seqs(shard), stored, read_lines(file), strict=True)
        left = ((seq, decode_work(line)) for seq, is_stored, line in lines if not is_stored)
        outbox = Outbox(post)
        width = min(plan.spec.execution.concurrency, stored.count(0))
        alarm = _Alarm(plan) if plan.spec.execution.stop_when_blocked else None
        workers = [asyncio.create_task(_work_through(left, examiner, outbox, alarm)) for _ in range(width)]
        working: asyncio.Future[Any] = asyncio.gather(*workers)
        delivery = asyncio.create_task(outbox.deliver())
        try:
            await asyncio.wait([working, delivery], return_when=asyncio.FIRST_COMPLETED)
        finally:
            fault = working.exception() if working.done() else None
            for worker in workers:
                worker.cancel()
            await asyncio.gather(working, *workers, return_exceptions=True)
            outbox.close()
            await delivery
        if fault:
            raise fault


async def _work_through(
    left: Iterator[tuple[int, Work]], examiner: Examiner, outbox: Outbox, alarm: _Alarm | None
) -> None:
    if alarm:
        await alarm.entry.acquire()
    for seq, work in left:
        result = await examiner.examine(seq, work)
        try:
            line = _encode(result)
            if len(line) > MAX_RESULT_BYTES:
                raise ValueError(f"it is larger than {MAX_RESULT_BYTES >> 20} MiB")
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            line = _encode(unanswered(seq, work, examiner.evaluators, f"the result cannot be stored: {error}"))
        outbox.add(line + b"\n", urgent=alarm is not None and alarm.rings_for(result))
        if outbox.is_backed_up():
            await outbox.drain()
        if alarm:
            alarm.entry.release()
    if alarm:
        alarm.entry.release()
