"""The run that a report is about, and where it stands."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

from evalops.api.plan import Conclusion, Ending, Plan
from evalops.api.records import Result
from evalops.api.verdict import FinalOutcome, Verdict
from evalops.gates.decide import PRECEDENCE
from evalops.lifecycle.conclude import recompute
from evalops.store.evidence import Evidence, RunEvidence

TASK_LABEL = "evalops.io/task"

Standing = FinalOutcome | Literal["noGate", "unfinished"]
HEADLINES: dict[Standing, str] = {
    "passed": "Passed",
    "blocked": "Blocked",
    "error": "Error",
    "approvalRequired": "Approval required",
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
        ending = folder.ending()
        return cls(folder, plan, ending, recompute(folder.namespace, plan) if ending else None)

    @classmethod
    def named(cls, evidence: Evidence, name: str) -> Self:
        return cls.of(*evidence.find_run(name))

    def baseline(self, instead: str | None = None) -> "Subject | None":
        """The pinned one if the store still has it, unless another run is named."""
        evidence, pinned = self.folder.namespace, self.plan.inputs.baseline
        if instead:
            return self.named(evidence, instead)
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
    def standing(self) -> Standing:
        """Only `passed` allows promotion."""
        if self.ending is None:
            return "unfinished"
        outcomes = {verdict.outcome for verdict in self.verdicts}
        if self.ending.phase != "Completed":
            outcomes.add("error")
        if not outcomes:
            return "noGate"
        return next((outcome for outcome in PRECEDENCE if outcome in outcomes), "passed")

    @property
    def explanation(self) -> str:
        if self.ending is None:
            return "the run has not ended, so it has no verdict yet"
        causes = [f"gate {each.gate}: {each.message}" for each in self.verdicts if each.outcome == self.standing]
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
