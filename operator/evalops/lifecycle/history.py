"""The runs in a store, as promotion checks see them. A run's deletion takes nothing out of it."""

from collections.abc import Iterator

from evalops.api.plan import PinnedGate
from evalops.api.verdict import Verdict
from evalops.lifecycle.monitors import fresh_until
from evalops.lifecycle.promotion import Entry
from evalops.store.evidence import Evidence, RunEvidence

_REMEMBERED = 20_000


class History:
    """Its methods block. It remembers runs that have ended, since their records are written once."""

    def __init__(self) -> None:
        self._ended: dict[str, Entry] = {}

    def entries(self, evidence: Evidence) -> Iterator[Entry]:
        """Newest first."""
        return (entry for uid in evidence.run_uids() if (entry := self.entry(evidence.run(uid))))

    def entry(self, run: RunEvidence) -> Entry | None:
        """None if the run is not pinned."""
        if known := self._ended.get(run.path):
            return known
        if (plan := run.plan()) is None:
            return None
        ending = run.ending()  # before the image, which is final once there is an ending
        ended_at = ending.at if ending else None
        image, target = run.image(), plan.candidate.target
        source = self.entry(run.namespace.run(plan.inputs.rescored.uid)) if plan.inputs.rescored else None
        entry = Entry(
            name=plan.run.name,
            uid=plan.run.uid,
            gates=tuple(plan.spec.gate_names()),
            components=plan.candidate.components,
            reference=target.sidecar.image if target.sidecar else None,
            digest=image.digest if image else source.digest if source else None,
            has_ended=ending is not None,
            answered_at=(source.answered_at if source else None) if plan.inputs.rescored else ended_at,
            is_recorded=target.kind == "recorded",
            fresh_until=fresh_until(plan),
        )
        if ending:
            if len(self._ended) >= _REMEMBERED:
                self._ended.clear()
            self._ended[run.path] = entry
        return entry


def judgement(run: RunEvidence, gate: str) -> tuple[PinnedGate, Verdict] | None:
    """None until the run is concluded. It blocks."""
    if (conclusion := run.conclusion()) is None:
        return None
    pinned = next(each for each in run.started_plan().inputs.gates if each.name == gate)
    return pinned, next(verdict for verdict in conclusion.verdicts if verdict.gate == gate)
