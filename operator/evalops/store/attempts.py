"""What a namespace remembers of each candidate, so that running it again is no way round a critical failure."""

from collections.abc import Iterable
from typing import Any

from evalops.api.base import digest_of
from evalops.api.plan import Plan
from evalops.store.evidence import LOCAL_NAMESPACE, Evidence, hex_of

MAX_NAMED = 10
_HOSTING = {kind: {"resources", "ready_path", "port"} for kind in ("container", "python")}


def _short(content: Any) -> str:
    return hex_of(digest_of(content))[:32]


def _candidate(plan: Plan) -> str:
    """Without how it is hosted, or which registry its digest comes from."""
    target = plan.candidate.target
    fields = target.model_dump(mode="json", exclude_defaults=True, exclude=_HOSTING)
    if target.sidecar and target.sidecar.image:
        fields[target.kind]["image"] = target.sidecar.image.rpartition("@")[2]
    endpoints = [provider.spec.url for provider in plan.inputs.providers if provider.name in target.providers()]
    return _short([fields, plan.candidate.components, endpoints])


class Attempts:
    """A critical failure is held against a candidate wherever it meets the same cases and the same evaluator again.

    Nothing else in a run tells two attempts apart. A laptop counts none: there the agent's code changes from run to
    run with no trace in the plan.
    """

    def __init__(self, evidence: Evidence, plan: Plan) -> None:
        self._evidence, self._plan = evidence, plan
        self._folder = f"attempts/{_candidate(plan)}"
        self._own = f"{plan.run.name}_{plan.run.uid}"
        self._tests = {
            (dataset.name, evaluator.name): _short([dataset.digest, evaluator.digest])
            for dataset in plan.inputs.datasets
            for evaluator in plan.inputs.evaluators
            if not evaluator.spec.advisory
        }
        self._marked: set[str] = set()
        self.counted = evidence.path != LOCAL_NAMESPACE

    def begin(self) -> int:
        """Records this attempt, and returns how many came before it."""
        every = [_short(sorted(self._tests.values()))]
        earlier = len(self._others("started", every))
        self._mark("started", every)
        return earlier

    def record_critical_failures(self, failed: Iterable[tuple[str, str]]) -> None:
        """Each is the name of a dataset, and of the evaluator that failed one of its cases."""
        self._mark("critical", (self._tests[test] for test in self._tests.keys() & failed))

    def record_critical_vote(self) -> None:
        panels = {evaluator.name for evaluator in self._plan.inputs.evaluators if evaluator.spec.panel}
        self._mark("critical", (test for (_, evaluator), test in self._tests.items() if evaluator in panels))

    def others_with_critical_failure(self) -> list[str]:
        return [run.partition("_")[0] for run in self._others("critical", self._tests.values())[:MAX_NAMED]]

    def _mark(self, what: str, tests: Iterable[str]) -> None:
        for name in {f"{self._folder}/{what}/{test}_{self._own}" for test in tests if self.counted} - self._marked:
            self._evidence.put(name, b"")
            self._marked.add(name)

    def _others(self, what: str, tests: Iterable[str]) -> list[str]:
        wanted, entries = set(tests), self._evidence.list(f"{self._folder}/{what}") if self.counted else []
        return sorted(
            {run for test, _, run in (each.partition("_") for each in entries) if test in wanted} - {self._own}
        )
