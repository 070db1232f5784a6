"""stopWhenBlocked on a cluster. Deciding a gate runs the tenant's expressions, so each look is a worker's chore."""

import asyncio
import time

from evalops.api.verdict import Verdict
from evalops.controller.context import Context
from evalops.datasets import holdouts
from evalops.errors import InputError, UnavailableError
from evalops.lifecycle.conclude import watch
from evalops.lifecycle.ledger import Ledger, stopped_when_blocked
from evalops.store.evidence import Evidence

HOLD_SECONDS = 3.0  # the longest that an acknowledgement waits for a look
_REST = 10  # times as long as the last look took, unless failures have doubled


def look(evidence: Evidence, uid: str) -> Verdict | None:
    plan = evidence.run(uid).started_plan()
    verdict = watch(evidence, plan).blocked
    if verdict and holdouts.withheld_datasets(evidence, plan, with_baseline=True):
        return verdict.model_copy(update={"message": "see its GateResult"})
    return verdict


class Lookout:
    def __init__(self, context: Context, ledger: Ledger) -> None:
        self._context, self._ledger = context, ledger
        self._task: asyncio.Task[None] | None = None
        self._seen: tuple[int, int] | None = None
        self._rested_at = 0.0
        self._has_given_up = False

    async def __call__(self) -> None:
        if self._task is None and self._is_due():
            self._task = asyncio.create_task(self._keep_looking())
        if self._task:
            await asyncio.wait([self._task], timeout=HOLD_SECONDS)

    def _alarms(self) -> tuple[int, int]:
        return self._ledger.failures.bit_length(), self._ledger.critical_failures.bit_length()

    def _is_due(self) -> bool:
        is_news = self._alarms() != self._seen or time.monotonic() > self._rested_at
        return is_news and not self._has_given_up and self._ledger.ending is None

    async def _keep_looking(self) -> None:
        run = self._ledger.plan.run
        try:
            while self._is_due():
                self._seen, began = self._alarms(), time.monotonic()
                if verdict := await self._context.workers.call(run.namespace, look, run.uid):
                    await asyncio.to_thread(self._ledger.end, stopped_when_blocked(verdict))
                    self._context.runs.wake(run.namespace, run.name, 0)
                self._rested_at = time.monotonic() + _REST * (time.monotonic() - began)
        except InputError:  # the run goes on to its end, and its conclusion names the fault
            self._has_given_up = True
        except UnavailableError:
            self._seen = None
        finally:
            self._task = None
