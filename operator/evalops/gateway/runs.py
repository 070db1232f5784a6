"""The ledgers of the runs that are under way. The gateway and the controller share one for each run."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from evalops.gateway.crashes import Crashes
from evalops.gateway.intake import Intake
from evalops.lifecycle.ledger import Ledger
from evalops.lifecycle.quotas import ADMISSION, Admission
from evalops.lifecycle.shares import SILENT_SECONDS, Shares
from evalops.store import Store
from evalops.store.evidence import Evidence, RunEvidence

_WRITERS = 4  # bounds the memory that unpacked batches take


@dataclass
class LiveRun:
    evidence: RunEvidence
    ledger: Ledger
    intake: Intake
    counted: int  # results that the metrics have seen, or that an earlier process stored
    crashes: Crashes
    admission: Admission | None  # None while it is in the namespace's queue
    opened: float = field(default_factory=time.time)
    heard: float = 0.0  # when a runner last called
    heard_from: dict[int, float] = field(default_factory=dict)  # the same, by shard
    store_fault: tuple[float, str] | None = None  # when and why the latest batch could not be stored
    look: Callable[[], Awaitable[None]] | None = None  # under stopWhenBlocked, ends the run if it is bound to block
    held: float = 0.0  # when its Job was last seen held back
    isolated: float = 0.0  # when its NetworkPolicy was last seen
    confirmed: dict[str, float] = field(default_factory=dict)  # when each pod's image was last compared

    @property
    def is_at_work(self) -> bool:
        """Its runners call, or are just starting."""
        return time.time() - max(self.heard, self.admission.at if self.admission else 0) < SILENT_SECONDS


def _has_opened(opening: "asyncio.Future[LiveRun | None]") -> bool:
    return opening.done() and not opening.cancelled() and not opening.exception()


class LiveRuns:
    def __init__(self, store: Store, wake: Callable[[str, str, float], None]) -> None:
        """`wake(namespace, name, delay)` asks for the EvalRun to be reconciled."""
        self.shares = Shares()
        self.wake = wake
        self._store = store
        self._turns = asyncio.Semaphore(_WRITERS)
        self._runs: dict[str, asyncio.Future[LiveRun | None]] = {}

    async def open(self, namespace: str, uid: str) -> LiveRun | None:
        """None if the run has no plan. It is read from the store, so runners need not wait for the controller."""
        if (opening := self._runs.get(uid)) is None:
            opening = self._runs[uid] = asyncio.ensure_future(asyncio.to_thread(self._read, namespace, uid))
            opening.add_done_callback(lambda _: self._keep_if_live(uid, opening))
        return await asyncio.shield(opening)

    def close(self, uid: str) -> None:
        self._runs.pop(uid, None)
        self.shares.release(uid)

    def _read(self, namespace: str, uid: str) -> LiveRun | None:
        evidence = Evidence(self._store, namespace).run(uid)
        plan = evidence.plan()
        if plan is None:
            return None
        admission = evidence.load(ADMISSION, Admission)
        ledger = Ledger(evidence, plan, watches=False, metered=bool(admission and admission.cost_quota is not None))
        intake = Intake(ledger, self._turns, self._several_work)
        return LiveRun(evidence, ledger, intake, ledger.done, Crashes(evidence, ledger), admission)

    def _several_work(self) -> bool:
        runs = (each.result() for each in self._runs.values() if _has_opened(each))
        return sum(bool(run and run.is_at_work) for run in runs) > 1

    def _keep_if_live(self, uid: str, opening: "asyncio.Future[LiveRun | None]") -> None:
        run = opening.result() if _has_opened(opening) else None
        if (run is None or run.ledger.ending) and self._runs.get(uid) is opening:
            del self._runs[uid]
