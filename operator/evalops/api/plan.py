"""What is stored of a run, apart from its results: its frozen inputs, its ending and its conclusion."""

from typing import Self

from evalops.api.base import Metadata, Model, digest_of
from evalops.api.dataset import Purpose
from evalops.api.evaluator import EvaluatorSpec
from evalops.api.gate import GateSpec
from evalops.api.gate_result import Pin
from evalops.api.judge import CalibrationStatus
from evalops.api.provider import ProviderSpec
from evalops.api.records import Outcome
from evalops.api.run import EvalRunSpec, FinalPhase
from evalops.api.targets import Target
from evalops.api.traces import TraceSource, Window
from evalops.api.verdict import EvaluatorSummary, Summary, Verdict

FORMAT = 1


class PinnedDataset(Pin):
    stage: str
    purpose: Purpose | None = None
    traces: TraceSource | None = None
    window: Window | None = None  # once `traces` has been taken; the digest is then that of its cases
    # Its card.
    description: str | None = None
    owner: str | None = None
    lineage: str | None = None
    classification: str | None = None
    allowed_use: str | None = None

    @property
    def definition(self) -> str:
        """The digest that the Dataset itself has."""
        return self.window.definition if self.window else self.digest


class PinnedEvaluator(Pin):
    spec: EvaluatorSpec
    calibration: CalibrationStatus | None = None  # of a judge


class PinnedGate(Pin):
    spec: GateSpec


class PinnedProvider(Pin):
    spec: ProviderSpec
    ca: str | None = None  # the PEM text that spec.tls refers to


class PinnedRun(Model):
    """An earlier run of the same namespace, which completed."""

    name: str
    uid: str
    digest: str


class Inputs(Model):
    """All that a run refers to, as it was at the run's start."""

    datasets: list[PinnedDataset]
    evaluators: list[PinnedEvaluator]
    gates: list[PinnedGate]
    providers: list[PinnedProvider]
    baseline: PinnedRun | None = None  # None also if a selector found no run
    rescored: PinnedRun | None = None  # the run whose answers are scored again

    def purposes(self) -> dict[str, str | None]:
        return {dataset.name: dataset.purpose for dataset in self.datasets}


class Candidate(Model):
    """What the answers came from. A run that rescores another inherits that run's."""

    target: Target
    components: dict[str, str]
    cached: bool = False  # whether replies may have come from a laptop's cache


class Plan(Model):
    format: int = FORMAT
    run: Metadata
    spec: EvalRunSpec
    inputs: Inputs
    candidate: Candidate
    contaminated: list[str] = []  # the first cases whose answer stands in the target's prompt
    digest: str  # equal for runs that measure the same thing, however they are named or executed
    started_at: str
    results: int
    shards: int
    work: str  # the folder of its work lists, so that those of a start that was cut short never mix in
    earlier_attempts: int = 0

    @property
    def parallelism(self) -> int:
        return min(self.spec.execution.parallelism or self.shards, self.shards)

    def uncalibrated(self) -> frozenset[str]:
        """The judges that had no current, passing calibration at the run's start."""
        return frozenset(
            each.name
            for each in self.inputs.evaluators
            if each.spec.any_judge and not (each.calibration and each.calibration.vouches_at(self.started_at))
        )

    def seqs(self, shard: int) -> range:
        return range(shard, self.results, self.shards)


def plan_digest(spec: EvalRunSpec, inputs: Inputs) -> str:
    measured = spec.model_dump(
        mode="json", exclude_defaults=True, exclude={"datasets", "evaluators", "gates", "execution", "cancel", "budget"}
    )
    groups = (inputs.datasets, inputs.evaluators, inputs.gates, inputs.providers)
    earlier = [run and run.uid for run in (inputs.baseline, inputs.rescored)]
    return digest_of([measured, earlier, *({pin.name: pin.digest for pin in group} for group in groups)])


class PulledImage(Model):
    """What the nodes pulled for a `container` or `python` target."""

    reference: str
    digest: str


class Ending(Model):
    """Why a run stopped taking results. Written once, before anything is concluded from them."""

    phase: FinalPhase
    reason: str
    message: str
    at: str | None = None
    batches: int = 0  # the batches that count
    done: int = 0
    critical_attempts: list[str] = []  # other attempts that had a critical failure by then

    @classmethod
    def failed(cls, reason: str, message: str) -> Self:
        return cls(phase="Failed", reason=reason, message=message)

    @classmethod
    def past_deadline(cls, deadline: str) -> Self:
        advice = "raise execution.deadline, shards or concurrency"
        return cls.failed("DeadlineExceeded", f"the run did not finish within {deadline}; {advice}")


class Highlight(Model):
    """One of the results that a person should look at first."""

    dataset: str
    case_id: str
    trial: int
    outcome: Outcome
    critical: bool
    reason: str


class Conclusion(Model):
    ending: Ending
    summary: Summary
    evaluators: list[EvaluatorSummary]
    verdicts: list[Verdict]  # one for each gate, in the plan's order
    worst: list[Highlight]
