"""For `stopWhenBlocked`: tells, while a run goes on, when no remaining result could save one of its gates."""

from collections.abc import Iterable

from evalops.analysis.reasons import Reasons
from evalops.api.records import Result
from evalops.api.verdict import Verdict
from evalops.gates.decide import decide
from evalops.gates.facts import Facts

_FEW_RESULTS, _FEW_SLICES = 10_000, 200
_LOOKS = 32


class Watcher:
    """Decides the gates as `conclude` would, with the remaining results unknown, so the two cannot disagree.

    A look costs time in proportion to the results and slices. A large run is therefore looked at only after a
    critical failure, whenever its failures have doubled, and 32 times in between. It is not thread-safe.
    """

    def __init__(self, facts: Facts) -> None:
        """The table holds every planned trial, those with no result yet as NOT_RUN."""
        self._facts = facts
        self._reasons = Reasons(facts.table.plan)
        slices = sum(slicer.count for slicer in facts.table.slicers.values())
        small = facts.table.size <= _FEW_RESULTS and slices <= _FEW_SLICES
        self._stride = 1 if small else max(1, facts.table.size // _LOOKS)
        self._unseen = self._failures = self._failures_seen = 0
        self.blocked = self._look()

    def feed(self, results: Iterable[Result]) -> Verdict | None:
        """Takes newly stored results. Returns `blocked`: the verdict of a gate that is bound to block, if any is."""
        if self.blocked or not self._facts.table.plan.inputs.gates:
            return self.blocked
        critical = False
        for result in results:
            self._facts.table.record(result)
            self._unseen += 1
            if result.outcome == "failed":
                self._failures += 1
                critical = critical or self._reasons.is_critical(result)
        if critical or self._unseen >= self._stride or self._failures > 2 * self._failures_seen:
            self.blocked = self._look()
        return self.blocked

    def _look(self) -> Verdict | None:
        self._unseen, self._failures_seen = 0, self._failures
        verdicts = (decide(gate, self._facts, None) for gate in self._facts.table.plan.inputs.gates)
        return next((verdict for verdict in verdicts if verdict.outcome == "blocked"), None)
