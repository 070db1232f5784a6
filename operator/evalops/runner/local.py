"""Runs a whole plan in this process, against the ledger itself."""

import asyncio
from contextlib import AsyncExitStack
from typing import IO

from evalops.api.fields import seconds
from evalops.api.plan import Ending
from evalops.api.wire import Ack
from evalops.errors import FatalRunError
from evalops.facilities import Facilities, Laptop
from evalops.lifecycle.ledger import Ledger
from evalops.runner.examiner import Examiner
from evalops.runner.shard import run_shard
from evalops.store.evidence import RunEvidence


class _DirectLink:
    def __init__(self, run: RunEvidence, ledger: Ledger, shard: int) -> None:
        self._run, self._ledger, self._shard = run, ledger, shard

    async def work(self) -> IO[bytes]:
        return await asyncio.to_thread(self._run.open_work, self._ledger.plan, self._shard)

    async def stored(self) -> bytes:
        return self._ledger.stored(self._shard)

    async def post(self, batch: bytes) -> Ack:
        if batch:
            await asyncio.to_thread(self._ledger.accept, self._shard, batch)
        return Ack(stop=self._ledger.ending is not None, allowance=self._ledger.allowance(self._shard))


async def run_locally(run: RunEvidence, ledger: Ledger, laptop: Laptop) -> None:
    """Returns with the ledger ended. Shards share one event loop: more processes would only add CPU time."""
    plan = ledger.plan
    waiting = iter(ledger.unfinished_shards())

    async def take_shards(examiner: Examiner) -> None:
        for shard in waiting:
            await run_shard(examiner, shard, _DirectLink(run, ledger, shard))

    try:
        async with asyncio.timeout(seconds(plan.spec.execution.deadline)), AsyncExitStack() as stack:
            examiner = await Examiner.open(Facilities(plan, stack, in_pod=False, laptop=laptop))
            try:
                async with asyncio.TaskGroup() as group:
                    for _ in range(plan.parallelism):
                        group.create_task(take_shards(examiner))
            except ExceptionGroup as faults:
                raise faults.exceptions[0] from None
    except FatalRunError as error:
        ledger.end(Ending.failed(error.reason, str(error)))
    except TimeoutError:
        ledger.end(Ending.past_deadline(plan.spec.execution.deadline))
    ledger.end(Ending.failed("ResultsMissing", "the shards ended before every result was stored"))
