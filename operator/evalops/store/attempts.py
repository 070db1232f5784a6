"""What a namespace remembers of each candidate, so that running it again is no way round a critical failure."""

from evalops.api.base import digest_of
from evalops.api.plan import Plan
from evalops.store.evidence import LOCAL_NAMESPACE, Evidence, hex_of

MAX_NAMED = 10


class Attempts:
    """Runs are attempts at one thing if they put one candidate to the same cases before the same evaluators.

    Names, gates, the baseline, `select`, `repeats` and `execution` do not tell two attempts apart. A laptop counts
    none: there the agent's code changes from run to run with no trace in the plan.
    """

    def __init__(self, evidence: Evidence, plan: Plan) -> None:
        target = plan.candidate.target
        identity = [
            target.model_dump(mode="json", exclude_defaults=True),
            plan.candidate.components,
            [provider.spec.url for provider in plan.inputs.providers if provider.name in target.providers()],
            sorted(dataset.digest for dataset in plan.inputs.datasets),
            sorted(evaluator.digest for evaluator in plan.inputs.evaluators),
        ]
        self._evidence = evidence
        self._folder = f"attempts/{hex_of(digest_of(identity))}"
        self._own = f"{plan.run.name}_{plan.run.uid}"
        self.counted = evidence.path != LOCAL_NAMESPACE

    def begin(self) -> int:
        """Records this attempt, and returns how many came before it."""
        earlier = len(self._others("started"))
        self._mark("started")
        return earlier

    def record_critical_failure(self) -> None:
        self._mark("critical")

    def others_with_critical_failure(self) -> list[str]:
        return [entry.partition("_")[0] for entry in self._others("critical")[:MAX_NAMED]]

    def _mark(self, what: str) -> None:
        if self.counted:
            self._evidence.put(f"{self._folder}/{what}/{self._own}", b"")

    def _others(self, what: str) -> list[str]:
        entries = self._evidence.list(f"{self._folder}/{what}") if self.counted else []
        return [entry for entry in entries if entry != self._own]
