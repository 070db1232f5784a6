"""The run that a report is about, and where it stands."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

from evalops.api.approval import DecisionName
from evalops.api.base import moment
from evalops.api.plan import Conclusion, Ending, Plan
from evalops.api.provenance import DecisionRecord
from evalops.api.records import Result
from evalops.api.verdict import FinalOutcome, Verdict
from evalops.errors import InputError
from evalops.gates.decide import PRECEDENCE
from evalops.lifecycle.approvals import Decision, obstacle, unapproved
from evalops.lifecycle.conclude import recompute
from evalops.store.decisions import latest_decision
from evalops.store.evidence import Evidence, RunEvidence
from evalops.store.reviews import DOCKET, asks_people

TASK_LABEL = "evalops.io/task"

Standing = FinalOutcome | Literal["approved", "reviewing", "noGate", "unfinished"]
HEADLINES: dict[Standing, str] = {
    "passed": "Passed",
    "blocked": "Blocked",
    "error": "Error",
    "approvalRequired": "Approval required",
    "approved": "Approved",
    "reviewing": "In review",
    "noGate": "No gate",
    "unfinished": "Not finished",
}


@dataclass(frozen=True)
class Subject:
    folder: RunEvidence
    plan: Plan
    ending: Ending | None
    conclusion: Conclusion | None  # None until the run ends

    @classmethod
    def of(cls, folder: RunEvidence, plan: Plan | None = None) -> Self:
        plan = plan or folder.started_plan()
        if conclusion := folder.conclusion():
            return cls(folder, plan, conclusion.ending, conclusion)
        ending = folder.final_ending(plan)
        return cls(folder, plan, ending, recompute(folder.namespace, plan) if ending else None)

    @classmethod
    def named(cls, evidence: Evidence, name: str) -> Self:
        return cls.of(*evidence.find_run(name))

    def baseline(self, instead: str | None = None) -> "Subject | None":
        """The pinned one if the store still has it, unless another run is named. A run in review has none."""
        evidence, pinned = self.folder.namespace, self.plan.inputs.baseline
        named = self.named(evidence, instead) if instead else None
        if named and named.outcome == "reviewing":
            raise InputError(f"run {named.plan.run.name} is in review, so it is no baseline until the review closes")
        if self.outcome == "reviewing":
            return None
        if named:
            return named
        if pinned and (plan := evidence.run(pinned.uid).plan()):
            return self.of(evidence.run(pinned.uid), plan)
        return None

    def results(self) -> Iterator[Result]:
        """One for each planned trial."""
        missing = f"not run: {self.ending.message}" if self.ending else "this case has no result yet"
        return self.folder.results(self.plan, missing)

    @property
    def verdicts(self) -> list[Verdict]:
        return self.conclusion.verdicts if self.conclusion else []

    @property
    def _liftable(self) -> list[str]:
        gates = zip(self.plan.inputs.gates, self.verdicts, strict=False)
        return [gate.name for gate, verdict in gates if obstacle(verdict, gate.spec.approval) is None]

    @property
    def is_final(self) -> bool:
        """Whether nothing more can change what a report says."""
        return self.ending is not None and not self._liftable

    @cached_property
    def decisions(self) -> dict[str, DecisionRecord]:
        """The operator's last word on each gate that has had an Approval."""
        return {gate: record for gate in self._liftable if (record := latest_decision(self.folder, gate))}

    def decision(self, gate: str) -> DecisionName:
        """At this moment."""
        if (record := self.decisions.get(gate)) and record.expires_at and time.time() < moment(record.expires_at):
            return record.decision
        return unapproved(next(verdict for verdict in self.verdicts if verdict.gate == gate)).name

    @cached_property
    def standing(self) -> Standing:
        """`approved` is `outcome`, with every gate that did not pass lifted for all scopes."""
        lifted = self.decisions and all(Decision(self.decision(each.gate)).is_ready for each in self.verdicts)
        return "approved" if lifted else self.outcome

    @cached_property
    def outcome(self) -> Standing:
        """By the verdicts alone."""
        if self.ending is None:
            return "reviewing" if asks_people(self.plan) and self.folder.has(DOCKET) else "unfinished"
        outcomes = {verdict.outcome for verdict in self.verdicts}
        if self.ending.phase != "Completed":
            outcomes.add("error")
        if not outcomes:
            return "noGate"
        return next((outcome for outcome in PRECEDENCE if outcome in outcomes), "passed")

    @property
    def explanation(self) -> str:
        if self.ending is None:
            state = "waits for reviewers" if self.outcome == "reviewing" else "has not ended"
            return f"the run {state}, so it has no verdict yet"
        causes = [f"gate {each.gate}: {each.message}" for each in self.verdicts if each.outcome == self.outcome]
        for gate, record in self.decisions.items():
            if self.decision(gate) != "noGo":
                scopes = f" for {', '.join(record.scopes)}" if record.scopes else ""
                causes.append(f"gate {gate} is {record.decision}{scopes} until {record.expires_at}")
        if self.ending.phase != "Completed":
            causes.insert(0, f"{self.ending.phase} ({self.ending.reason}): {self.ending.message}")
        return "; ".join(causes) or "the run completed; it names no gate, so nothing allows its promotion"

    def heading(self) -> dict[str, Any]:
        """What a list of runs shows."""
        run, target = self.plan.run, self.plan.candidate.target
        return {
            "name": run.name,
            "uid": run.uid,
            "task": run.labels.get(TASK_LABEL, run.name),
            "labels": run.labels,
            "startedAt": self.plan.started_at,
            "endedAt": self.ending and self.ending.at,
            "target": {"kind": target.kind, "name": target.name},
            "components": self.plan.candidate.components,
            "standing": self.standing,
            "headline": HEADLINES[self.standing],
            "results": self.plan.results,
            "passRate": self.conclusion and self.conclusion.summary.pass_rate.dump(),
        }
