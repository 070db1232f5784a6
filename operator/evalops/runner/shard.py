"""Runs what is left of one shard, in bounded memory."""

import asyncio
import time
from collections.abc import Iterator
from typing import IO, Protocol

import msgspec

from evalops.analysis.reasons import Reasons
from evalops.api.plan import Plan
from evalops.api.records import Result, Work, unanswered
from evalops.api.wire import MAX_RESULT_BYTES, NO_PLACE, Ack, Measure, Note
from evalops.lifecycle.spending import MEASURES, Meter
from evalops.runner.examiner import Examiner
from evalops.runner.outbox import BATCH_SECONDS, UNACKNOWLEDGED_SECONDS, Outbox
from evalops.store.evidence import decode_work
from evalops.store.lines import read_lines

FIRST_WORKERS = 4
SEAT_POLL_SECONDS = 0.2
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


class _Purse:
    """Under a budget, tells when the shard has spent its allowance and must ask for more."""

    def __init__(self, plan: Plan) -> None:
        self.allowance: dict[Measure, float] = {}
        self._meter = Meter(plan)
        self._reported: dict[Measure, float] = dict.fromkeys(MEASURES, 0.0)

    def spent(self) -> dict[Measure, float]:
        return {measure: self._meter.spent(measure) for measure in MEASURES}

    def renew(self, allowance: dict[Measure, float], reported: dict[Measure, float]) -> None:
        self.allowance, self._reported = allowance, reported

    def is_emptied_by(self, result: Result) -> bool:
        meter = self._meter
        meter.add(result)
        return any(
            meter.is_unknown(measure) or meter.spent(measure) - self._reported[measure] > amount
            for measure, amount in self.allowance.items()
        )


class _Shift:
    """One runner's turn at a shard."""

    def __init__(self, examiner: Examiner, link: Link) -> None:
        plan = examiner.facilities.plan
        self.outbox = Outbox(self.post)
        self.is_seated = asyncio.Event()
        self._examiner, self._link = examiner, link
        self._concurrency = plan.spec.execution.concurrency
        self._alarm = _Alarm(plan) if plan.spec.execution.stop_when_blocked else None
        self._purse = _Purse(plan)
        self._news = Ack()

    async def post(self, batch: bytes) -> Ack:
        spent = self._purse.spent()
        self._news = ack = await self._link.post(batch)
        self._purse.renew(ack.allowance, spent)
        self._examiner.facilities.share(ack.shares)
        # A throttle holds a shard with no place back only by concurrency, and a Provider may limit just its rate.
        if any(share.place == NO_PLACE for share in ack.shares.values()):
            self.is_seated.clear()
        else:
            self.is_seated.set()
        return ack

    async def work(self, left: Iterator[tuple[int, Work]], count: int) -> None:
        if self._news.careful:
            await self._one_at_a_time(left)
        workers = [asyncio.create_task(self._work_through(left)) for _ in range(min(self._concurrency, count))]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)

    async def _one_at_a_time(self, left: Iterator[tuple[int, Work]]) -> None:
        """For as long as it takes to repeat all that the runner before can have had in flight or undelivered."""
        seconds_left = self._concurrency * (UNACKNOWLEDGED_SECONDS + BATCH_SECONDS)
        for count, (seq, work) in enumerate(left, 1):
            if (await self.post(_encode(Note(alone=seq)))).stop:
                await asyncio.Future()  # until the outbox hears the same
            started = time.monotonic()
            await self._take(seq, work, urgent=True)
            seconds_left -= time.monotonic() - started
            if seconds_left <= 0 and count >= 2 * self._concurrency:
                return

    async def _work_through(self, left: Iterator[tuple[int, Work]]) -> None:
        if alarm := self._alarm:
            await alarm.entry.acquire()
        for seq, work in left:
            await self._take(seq, work)
            if alarm:
                alarm.entry.release()
        if alarm:
            alarm.entry.release()

    async def _take(self, seq: int, work: Work, urgent: bool = False) -> None:
        examiner = self._examiner
        if not self.is_seated.is_set():
            await self.is_seated.wait()
        if cause := self._news.culprits.get(seq):
            result = unanswered(seq, work, examiner.evaluators, f"this case kills its runner, also alone: {cause}")
        else:
            result = await examiner.examine(seq, work)
        try:
            line = _encode(result)
            if len(line) > MAX_RESULT_BYTES:
                raise ValueError(f"it is larger than {MAX_RESULT_BYTES >> 20} MiB")
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            line = _encode(unanswered(seq, work, examiner.evaluators, f"the result cannot be stored: {error}"))
        if self._alarm:
            urgent |= self._alarm.rings_for(result)
        if self._purse.allowance:
            urgent |= self._purse.is_emptied_by(result)
        self.outbox.add(line + b"\n", urgent)
        if self.outbox.is_backed_up():
            await self.outbox.drain()


async def run_shard(examiner: Examiner, shard: int, link: Link) -> None:
    """Raises FatalRunError, after it has delivered what was finished, if the run cannot go on."""
    plan, shift = examiner.facilities.plan, _Shift(examiner, link)
    while not (stop := (await shift.post(b"")).stop) and not shift.is_seated.is_set():  # noqa: ASYNC110
        await asyncio.sleep(SEAT_POLL_SECONDS)
    if stop:
        return
    stored = await link.stored()
    with await link.work() as file:
        lines = zip(plan.seqs(shard), stored, read_lines(file), strict=True)
        left = ((seq, decode_work(line)) for seq, is_stored, line in lines if not is_stored)
        working = asyncio.create_task(shift.work(left, stored.count(0)))
        delivery = asyncio.create_task(shift.outbox.deliver())
        try:
            await asyncio.wait([working, delivery], return_when=asyncio.FIRST_COMPLETED)
        finally:
            fault = working.exception() if working.done() else None
            working.cancel()
            await asyncio.gather(working, return_exceptions=True)
            shift.outbox.close()
            await delivery
        if fault:
            raise fault
