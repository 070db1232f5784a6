"""Takes a run's results in, so that each trial counts exactly once."""

import threading
from typing import TYPE_CHECKING

import msgspec

from evalops.analysis.reasons import Reasons
from evalops.api.base import timestamp
from evalops.api.plan import Ending, Plan
from evalops.api.records import Result
from evalops.api.wire import MAX_BATCH_BYTES
from evalops.errors import InputError
from evalops.store.attempts import Attempts
from evalops.store.evidence import RunEvidence, decode_result
from evalops.store.lines import decompress

if TYPE_CHECKING:
    from evalops.gates.watcher import Watcher

_COMPLETED = Ending(phase="Completed", reason="Completed", message="every result is stored")


class Ledger:
    """All of it is rebuilt from the store. Its methods block, and are thread-safe."""

    def __init__(self, run: RunEvidence, plan: Plan) -> None:
        self.plan = plan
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
        if plan.spec.execution.stop_when_blocked:
            from evalops.lifecycle.conclude import watch  # with numpy, which other runs do not need until they end

            self._watcher = watch(run.namespace, plan)
        self._end_if_decided()

    def stored(self, shard: int) -> bytes:
        """A byte for each line of the shard's work list, which is 1 if its result is stored."""
        return bytes(self._stored[shard :: self.plan.shards])

    def unfinished_shards(self) -> list[int]:
        return [] if self.ending else [shard for shard, left in enumerate(self._left) if left]

    def accept(self, shard: int, batch: bytes) -> None:
        """Returns once the batch is durable. After the run's end it is dropped. The last batch ends the run."""
        results = self._read(batch)
        if strays := [result.seq for result in results if result.seq not in self.plan.seqs(shard)]:
            raise InputError(f"result {strays[0]} is not one of shard {shard}")
        with self._lock:
            # First, so that no crash can leave a critical failure stored and unknown to later attempts.
            fresh = (result for result in results if not self._stored[result.seq])
            if not self.ending and any(map(self._is_critical_failure, fresh)):
                self._attempts.record_critical_failure()
            while not self.ending and not all(self._stored[result.seq] for result in results):
                if self._run.put_batch(self._batches, batch):
                    self._count(results)
                else:  # an earlier put reported a failure and was stored all the same
                    self._recount_next()
            self._end_if_decided()

    def end(self, ending: Ending) -> Ending:
        """The first ending stands."""
        with self._lock:
            if self.ending is None:
                facts: dict[str, object] = {"at": timestamp(), "batches": self._batches, "done": self.done}
                facts["critical_attempts"] = self._attempts.others_with_critical_failure()
                self.ending = self._run.save_ending(ending.model_copy(update=facts))
            return self.ending

    def _read(self, batch: bytes) -> list[Result]:
        """As a reader of the evidence will, so that whatever is stored opens again."""
        try:
            *lines, rest = decompress(batch, MAX_BATCH_BYTES).split(b"\n")
            if rest:
                raise ValueError("its last line is cut off")
            return list(map(decode_result, lines))
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"this is not a batch of results: {error}") from None

    def _recount_next(self) -> None:
        with self._run.open_batch(self._batches) as file:
            self._count(self._read(file.read()))

    def _count(self, results: list[Result]) -> None:
        self._batches += 1
        fresh = []
        for result in results:
            if not self._stored[result.seq]:
                self._stored[result.seq] = 1
                self._left[result.seq % self.plan.shards] -= 1
                fresh.append(result)
        self.done += len(fresh)
        if self._watcher:
            self._watcher.feed(fresh)

    def _end_if_decided(self) -> None:
        if self.done == self.plan.results:
            self.end(_COMPLETED)
        elif self._watcher and (verdict := self._watcher.blocked):
            message = f"stopped early, since gate {verdict.gate} is bound to block: {verdict.message}"
            self.end(Ending(phase="Cancelled", reason="StoppedWhenBlocked", message=message))
