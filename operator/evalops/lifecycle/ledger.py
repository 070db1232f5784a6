"""Takes a run's results in, so that each trial counts exactly once."""

import threading

import msgspec

from evalops.api.base import timestamp
from evalops.api.plan import Ending, Plan
from evalops.api.records import Result
from evalops.api.wire import MAX_BATCH_BYTES
from evalops.errors import InputError
from evalops.store.evidence import RunEvidence, decode_result
from evalops.store.lines import decompress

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
        if self.ending:
            self.done = self.ending.done
        else:
            self._catch_up()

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
            while not self.ending and not all(self._stored[result.seq] for result in results):
                if self._run.put_batch(self._batches, batch):
                    self._count(results)
                else:  # an earlier put reported a failure and was stored all the same
                    self._recount_next()
            self._end_if_complete()

    def end(self, ending: Ending) -> Ending:
        """The first ending stands."""
        with self._lock:
            if self.ending is None:
                facts = {"at": timestamp(), "batches": self._batches, "done": self.done}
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

    def _catch_up(self) -> None:
        for _ in range(self._run.batches()):
            self._recount_next()
        self._end_if_complete()

    def _recount_next(self) -> None:
        with self._run.open_batch(self._batches) as file:
            self._count(self._read(file.read()))

    def _count(self, results: list[Result]) -> None:
        self._batches += 1
        for result in results:
            if not self._stored[result.seq]:
                self._stored[result.seq] = 1
                self._left[result.seq % self.plan.shards] -= 1
                self.done += 1

    def _end_if_complete(self) -> None:
        if self.done == self.plan.results:
            self.end(_COMPLETED)
