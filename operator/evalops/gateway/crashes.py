"""Finds the case that kills its runner: after a crash a shard runs cases one at a time, and names each first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from evalops.api.base import Model
from evalops.lifecycle.ledger import Ledger
from evalops.store.evidence import RunEvidence

MAX_CULPRITS = 8  # in one shard. With more, the fault is the runner's
CRASHES_PER_CULPRIT = 3  # one among others, and up to two alone


@dataclass(frozen=True)
class Crash:
    pod: str
    shard: int
    cause: str
    from_within: bool  # a plain SIGKILL may have come from outside, so it takes two to blame a case


class Culprit(Model):
    seq: int
    cause: str
    pod: str


class Crashes:
    def __init__(self, evidence: RunEvidence, ledger: Ledger) -> None:
        """Blocks."""
        self._evidence, self._ledger = evidence, ledger
        names = [] if ledger.ending else evidence.list("culprits")
        self._culprits = {found.seq: found for name in names if (found := evidence.load(f"culprits/{name}", Culprit))}
        self._alone: dict[str, int] = {}  # by pod
        self._last: dict[int, str] = {}  # the pod that crashed last, by shard

    def announce(self, pod: str, seq: int) -> None:
        self._alone[pod] = seq

    def learn(self, crashes: Sequence[Crash]) -> None:
        """Blocks. `crashes` are all that the Job has had, oldest first."""
        strikes: Counter[int] = Counter()
        for crash in crashes:
            seq = self._alone.get(crash.pod)
            if seq is None or seq in self._culprits or self._ledger.has(seq):
                continue
            strikes[seq] += 1 + crash.from_within
            if strikes[seq] >= 2 and len(self.culprits(crash.shard)) < MAX_CULPRITS:
                culprit = Culprit(seq=seq, cause=crash.cause, pod=crash.pod)
                self._culprits = self._culprits | {seq: self._evidence.save(f"culprits/{seq}.json", culprit)}
        self._last = {crash.shard: crash.pod for crash in crashes}

    def culprits(self, shard: int) -> dict[int, str]:
        seqs = self._ledger.plan.seqs(shard)
        return {seq: culprit.cause for seq, culprit in self._culprits.items() if seq in seqs}

    def is_unexplained(self, shard: int) -> bool:
        return shard in self._last and all(culprit.pod != self._last[shard] for culprit in self._culprits.values())

    def excused(self, shard: int) -> int:
        """The crashes that cost no retry, since their cause is out of the way."""
        return CRASHES_PER_CULPRIT * len(self.culprits(shard))
