"""Takes a run's results in, so that each trial counts exactly once."""

import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec.structs import replace

from evalops.analysis.reasons import Reasons
from evalops.api.base import timestamp
from evalops.api.plan import Ending, Plan
from evalops.api.records import Result
from evalops.api.verdict import Verdict
from evalops.api.wire import MAX_BATCH_BYTES, Measure
from evalops.errors import InputError
from evalops.lifecycle.spending import MEASURES, Allowances, Meter
from evalops.store.attempts import Attempts
from evalops.store.evidence import RunEvidence, decode_result
from evalops.store.lines import decompress

if TYPE_CHECKING:
    from evalops.gates.watcher import Watcher

_COMPLETED = Ending(phase="Completed", reason="Completed", message="every result is stored")
_UNKNOWN: dict[Measure, str] = {
    "cost": "give each model a price in its Provider's prices, and have the target report its usage",
    "tokens": "have the target and the judges report their usage",
}


class Batch(NamedTuple):
    packed: bytes
    results: list[Result]
    size: int  # unpacked


def stopped_when_blocked(verdict: Verdict) -> Ending:
    message = f"stopped early, since gate {verdict.gate} is bound to block: {verdict.message}"
    return Ending(phase="Cancelled", reason="StoppedWhenBlocked", message=message)


class Ledger:
    """All of it is rebuilt from the store. Its methods block, and are thread-safe."""

    def __init__(self, run: RunEvidence, plan: Plan, watches: bool = True, metered: bool = False) -> None:
        """Without `watches` it evaluates none of the gates' expressions, and stopWhenBlocked is the caller's task."""
        self.plan = plan
        self.failures = self.critical_failures = 0
        self._budget: dict[Measure, float] = {
            measure: amount for measure in MEASURES if (amount := getattr(plan.spec.budget, measure, None))
        }
        self._quota: float | None = None
        self._meter = Meter(plan) if metered or self._budget else None
        self._allowances = Allowances(plan.parallelism)
        self.ending = run.ending()
        self.done = 0
        self._run = run
        self._lock = threading.RLock()
        self._stored = bytearray(plan.results)
        self._left = [len(plan.seqs(shard)) for shard in range(plan.shards)]
        self._batches = 0
        self._attempts = Attempts(run.namespace, plan)
        self._is_critical_failure = Reasons(plan).is_critical_failure
        self._watcher: Watcher | None = None
        if self.ending:
            self.done = self.ending.done
            return
        for _ in range(run.batches()):
            self._recount_next()
        if watches and plan.spec.execution.stop_when_blocked:
            from evalops.lifecycle.conclude import watch  # with numpy, which other runs do not need until they end

            self._watcher = watch(run.namespace, plan)
        self._end_if_decided()

    def stored(self, shard: int) -> bytes:
        """A byte for each line of the shard's work list, which is 1 if its result is stored."""
        return bytes(self._stored[shard :: self.plan.shards])

    def has(self, seq: int) -> bool:
        return bool(self._stored[seq])

    def limit_cost(self, amount: float | None) -> None:
        """What the namespace's quota leaves for the whole of this run. Results count from its first call."""
        self._quota = amount
        if amount is not None and self._meter is None:
            self._meter = Meter(self.plan)

    def cost_so_far(self) -> float:
        """It never blocks."""
        return self._meter.spent("cost") if self._meter else 0

    def final_meter(self) -> Meter:
        """Of a run that has ended."""
        with self._lock:
            if self._meter is None or self._batches < self._run.batches():
                meter = Meter(self.plan)
                for result in self._run.results(self.plan):
                    meter.add(result)
                return meter
            return self._meter

    def allowance(self, shard: int) -> dict[Measure, float]:
        """For each acknowledgement. It never blocks, and is for one thread only."""
        if self._meter is None:
            return {}
        limits = self._limits() if self._left[shard] else {}
        return self._allowances.renew(shard, {each: limits[each] - self._meter.spent(each) for each in limits})

    def awaits(self, shard: int) -> bool:
        return self.ending is None and self._left[shard] > 0

    def unfinished_shards(self) -> list[int]:
        return list(filter(self.awaits, range(self.plan.shards)))

    def accept(self, shard: int, packed: bytes) -> None:
        self.store([self.read(shard, packed)])

    def read(self, shard: int, packed: bytes) -> Batch:
        """As a reader of the evidence will, so that whatever is stored opens again. Raises InputError."""
        try:
            *lines, rest = (content := decompress(packed, MAX_BATCH_BYTES)).split(b"\n")
            if rest:
                raise ValueError("its last line is cut off")
            results = list(map(decode_result, lines))
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"this is not a batch of results: {error}") from None
        seqs = self.plan.seqs(shard)
        if strays := [result.seq for result in results if result.seq not in seqs]:
            raise InputError(f"result {strays[0]} is not one of shard {shard}")
        return Batch(packed, results, len(content))

    def store(self, batches: Sequence[Batch]) -> None:
        """Returns once they are durable, as one object. After the run's end they are dropped. The last ends the run."""
        with self._lock:
            while not self.ending and (batches := list(filter(self._is_news, batches))):
                results = [result for batch in batches for result in batch.results]
                # First, so that no crash can leave a critical failure stored and unknown to later attempts.
                self._attempts.record_critical_failures(self._critical_failures_in(results))
                if self._run.put_batch(self._batches, b"".join(batch.packed for batch in batches)):
                    self._count(results)
                    break
                self._recount_next()  # an earlier put reported a failure and was stored all the same
            self._end_if_decided()

    def end(self, ending: Ending) -> Ending:
        """The first ending stands."""
        with self._lock:
            if self.ending is None:
                facts: dict[str, object] = {"at": timestamp(), "batches": self._batches, "done": self.done}
                facts["critical_attempts"] = self._attempts.others_with_critical_failure()
                self.ending = self._run.save_ending(ending.model_copy(update=facts))
            return self.ending

    def _is_news(self, batch: Batch) -> bool:
        return not all(self._stored[result.seq] for result in batch.results)

    def _critical_failures_in(self, results: list[Result]) -> Iterator[tuple[str, str]]:
        """The dataset and each evaluator that would have made a new result a critical failure by itself."""
        for result in results:
            if result.outcome == "failed" and not self._stored[result.seq] and self._is_critical_failure(result):
                for each in result.evaluations:
                    if self._is_critical_failure(replace(result, outcome=each.outcome, evaluations=[each])):
                        yield result.dataset, each.evaluator

    def _recount_next(self) -> None:
        self._count(list(self._run.batch(self._batches)))

    def _count(self, results: list[Result]) -> None:
        self._batches += 1
        fresh, stored, shards = [], self._stored, self.plan.shards
        for result in results:
            if not stored[result.seq]:
                stored[result.seq] = 1
                self._left[result.seq % shards] -= 1
                fresh.append(result)
        self.done += len(fresh)
        if self._meter:
            for result in fresh:
                self._meter.add(result)
        if self.plan.spec.execution.stop_when_blocked:
            self.failures += sum(result.outcome == "failed" for result in fresh)
            self.critical_failures += sum(map(self._is_critical_failure, fresh))
        if self._watcher:
            self._watcher.feed(fresh)

    def _limits(self) -> dict[Measure, float]:
        if (quota := self._quota) is None:
            return self._budget
        return self._budget | {"cost": min(quota, self._budget.get("cost", quota))}

    def _overdraft(self, meter: Meter) -> Ending | None:
        for measure in self._limits():
            limit = f"budget.{measure}" if measure in self._budget else "the namespace's quota.cost"
            if meter.is_unknown(measure):
                message = f"{limit} cannot be kept, since calls were made of unknown {measure}; {_UNKNOWN[measure]}"
                return Ending.failed("SpendingUnknown", message)
        for measure, amount in self._budget.items():
            if (spent := meter.spent(measure)) > amount:
                advice = "raise it, or run fewer cases"
                return Ending.failed(
                    "BudgetExceeded", f"it spent {spent:,.12g}, and budget.{measure} is {amount:,.12g}; {advice}"
                )
        if (quota := self._quota) is not None and meter.spent("cost") > quota and self.done < self.plan.results:
            advice = "wait for earlier runs to leave its window, or have the EvalPolicy raised"
            return Ending.failed("CostQuotaExceeded", f"the namespace's quota.cost is used up; {advice}")
        return None

    def _end_if_decided(self) -> None:
        # First, so that whether a run keeps its budget does not depend on how its results were batched.
        if self._meter and (overdraft := self._overdraft(self._meter)):
            self.end(overdraft)
        elif self.done == self.plan.results:
            self.end(_COMPLETED)
        elif self._watcher and (verdict := self._watcher.blocked):
            self.end(stopped_when_blocked(verdict))
