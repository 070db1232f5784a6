"""The Gate kind."""

from typing import Literal

from pydantic import Field

from evalops.api.approval import ApprovalTerms
from evalops.api.base import MESSAGE, READY, VERSION_AND_STAGE, DigestStatus, Model, Resource, Validation, Versioned
from evalops.api.fields import PATTERN_ADVICE, CaseCondition, Name, Reference
from evalops.api.selection import CASE_FIELD_PATTERN, Baseline
from evalops.api.targets import TargetKind

Bound = Literal["point", "lower", "upper"]

# Metrics, as alternatives of a regular expression. Any other name is one that an evaluator reports.
RATES = "passRate|pass[@^][1-9][0-9]*"
_SHARES = f"{RATES}|score"
_WITHOUT_INTERVAL = "regressions|latencyP50|latencyP95|costPerPass"
BUILT_IN = f"{_SHARES}|{_WITHOUT_INTERVAL}|failures|criticalFailures|cost"

PATTERN_ADVICE[CASE_FIELD_PATTERN] = "a case field, such as risk, scenario, tags, dataset or metadata.team"


def _metric_in(metrics: str) -> str:
    return f"self.metric.matches('^({metrics})$')"


def _within(field: str, least: float) -> str:
    return f"(!has(self.{field}) || (self.{field} >= {least} && self.{field} <= 1.0))"


_POINT = "(!has(self.bound) || self.bound == 'point')"


class Requires(Model):
    datasets: list[Reference] = Field([], max_length=32, description="The run must have these; rules see no others.")
    evaluators: list[Reference] = Field([], max_length=32, description="The run must have these; rules see no others.")
    target: list[TargetKind] = Field([], max_length=5, description="The run's target must be of one of these kinds.")
    repeats: int | None = Field(None, ge=1, le=1000, description="The fewest trials that each case must have.")
    baseline: Baseline | None = Field(None, description="The run must choose its baseline in exactly this way.")


class Rule(Model):
    name: Name = Field(description="The rule's name in verdicts.")
    metric: str = Field(
        min_length=1,
        max_length=64,
        description="passRate, score, pass@K, pass^K, failures, criticalFailures, regressions, latencyP50, latencyP95, "
        "cost, costPerPass, or one that the named evaluator reports.",
    )
    evaluator: Name | None = Field(None, description="Measures this evaluator alone, on the cases that it applies to.")
    where: CaseCondition | None = Field(None, description="A CEL condition on the case, which narrows the rule.")
    by: str | None = Field(
        None, pattern=CASE_FIELD_PATTERN, max_length=256, description="A case field. The rule must hold for each value."
    )
    min_cases: int = Field(1, ge=1, description="With fewer distinct cases, the rule or slice is an error.")
    min: float | None = Field(None, description="The least value that passes.")
    max: float | None = Field(None, description="The greatest value that passes.")
    max_drop: float | None = Field(
        None, description="The most that it may fall from the baseline; for latency, costs and failures, rise."
    )
    unpaired: bool = Field(False, description="maxDrop compares different cases, such as two windows of traces.")
    bound: Bound = Field(
        "point",
        description="Tests the value itself, or an end of its 95% interval: lower with min or maxDrop, upper with max.",
    )
    action: Literal["block", "requireApproval", "warn"] = Field(
        "block", description="What a failure does. warn never changes the gate's outcome."
    )

    validations = (
        Validation(
            "has(self.min) || has(self.max) || has(self.maxDrop)", "a rule needs a threshold: set min, max or maxDrop"
        ),
        Validation("!has(self.min) || !has(self.max) || self.min <= self.max", "min is above max, so nothing can pass"),
        Validation(
            f"has(self.evaluator) || {_metric_in(BUILT_IN)}",
            "unknown metric: use passRate, score, pass@K, pass^K, failures, criticalFailures, regressions, latencyP50, "
            "latencyP95, cost or costPerPass, or set evaluator to the one that reports it",
        ),
        Validation(
            f"!{_metric_in(_SHARES)} || ({_within('min', 0.0)} && {_within('max', 0.0)} && {_within('maxDrop', -1.0)})",
            "rates and scores run from 0 to 1: write 95% as 0.95",
        ),
        Validation(
            f"{_POINT} || (self.bound == 'lower' ? !has(self.max) : !has(self.min) && !has(self.maxDrop))",
            "bound: lower goes with min or maxDrop, and bound: upper with max; to test both ends, write two rules",
        ),
        Validation(
            f"{_POINT} || !{_metric_in(_WITHOUT_INTERVAL)}",
            "regressions, latency percentiles and costPerPass have no interval: remove bound",
        ),
        Validation(
            "self.metric != 'regressions' || !has(self.maxDrop)",
            "regressions are already counted against the baseline: use max, not maxDrop",
        ),
        Validation("!self.unpaired || has(self.maxDrop)", "unpaired says how maxDrop compares: set maxDrop too"),
    )

    @property
    def needs_baseline(self) -> bool:
        return self.max_drop is not None or self.metric == "regressions"


class UseCase(Model):
    id: str = Field(min_length=1, max_length=256, description="Its name in your inventory of use cases.")
    risk_tier: str | None = Field(None, max_length=64, description="Its tier in your own scheme, such as high.")
    approved_use: str | None = Field(None, max_length=4096, description="What a release may be used for.")
    prohibited_use: str | None = Field(None, max_length=4096, description="What it must not be used for.")


class GateSpec(Versioned):
    stage: Literal["draft", "active", "deprecated", "retired"] = Field(
        "active", description="Where it is in its life. A gate that is not active blocks."
    )
    use_case: UseCase | None = Field(None, description="What the release is for. It goes into the release memo.")
    requires: Requires = Field(default_factory=Requires, description="What a run must include.")
    rules: list[Rule] = Field(min_length=1, max_length=32, description="What the results must show.")
    approval: ApprovalTerms | None = Field(None, description="Who may accept failing rules. Without it nobody can.")

    validations = (
        Validation(
            "self.rules.all(a, self.rules.exists_one(b, a.name == b.name))", "each rule needs a name of its own"
        ),
    )


class Gate(Resource):
    """What a release must show."""

    plural = "gates"
    short_names = ("evgate",)
    columns = (*VERSION_AND_STAGE, READY, MESSAGE)

    kind: Literal["Gate"] = "Gate"
    spec: GateSpec = Field(description="The requirements and rules.")
    status: DigestStatus = Field(default_factory=DigestStatus, description="Whether the spec is usable.")
