"""A run's figures, and what a gate makes of them."""

from typing import Literal

from pydantic import Field

from evalops.api.base import Model

FinalOutcome = Literal["passed", "blocked", "approvalRequired", "error"]
GateOutcome = Literal["pending"] | FinalOutcome
RuleOutcome = Literal["passed", "blocked", "approvalRequired", "error", "warning"]
Grade = Literal["critical", "material", "local", "none"]


class Estimate(Model):
    value: float = Field(description="The measured value.")
    low: float = Field(description="The lower end of its 95% interval.")
    high: float = Field(description="The upper end of its 95% interval.")


class SliceSummary(Model):
    by: Literal["risk", "scenario", "tags"] = Field(description="The case field.")
    name: str = Field(description="Its value.")
    results: int = Field(description="Results of the cases that have this value.")
    passed: int = Field(description="Those that passed.")
    failed: int = Field(description="Those that failed. The rest errored.")

    @property
    def pass_rate(self) -> float:
        return self.passed / self.results


class Change(Model):
    what: str = Field(description="The component, field of the target, Dataset, Evaluator or Provider.")
    before: str | None = Field(None, description="In the baseline. Absent if it is new.")
    after: str | None = Field(None, description="In this run. Absent if it was removed.")


class CaseList(Model):
    count: int = Field(description="How many cases there are.")
    first: list[str] = Field(description="The first ten, as dataset/id.")


class Comparison(Model):
    baseline: str = Field(description="The run that this one is compared with.")
    grade: Grade | None = Field(None, description="How grave the regression is. Absent if no case is paired.")
    paired: int = Field(description="Cases that both runs have.")
    unpaired: int = Field(description="Cases that only this run has.")
    lacking: int = Field(description="Cases that only the baseline has.")
    unknown: int = Field(description="Paired cases with an errored result in either run.")
    baseline_pass_rate: float | None = Field(None, description="The baseline's pass rate on the paired cases.")
    pass_rate: float | None = Field(None, description="This run's pass rate on the paired cases.")
    drop: Estimate | None = Field(None, description="Baseline minus this run, with every unknown at its worst.")
    newly_failing: CaseList = Field(description="Cases that passed every baseline trial and fail one now.")
    newly_fixed: CaseList = Field(description="Cases that failed a baseline trial and pass every one now.")
    changes: list[Change] = Field(description="What differs between the two runs' inputs.")
    more_changes: int | None = Field(None, description="How many further changes there are.")


class Summary(Model):
    cases: int = Field(description="Distinct cases.")
    results: int = Field(description="Cases times trials. Passed, failed and errored add up to it.")
    passed: int = Field(description="Results that passed.")
    failed: int = Field(description="Results that failed.")
    errored: int = Field(description="Results that could not be measured, or are missing.")
    critical_failures: int = Field(description="Failures of a critical case or a critical evaluator.")
    pass_rate: Estimate = Field(description="Passed over results.")
    metrics: dict[str, int | float] = Field(
        description="Latency, cost and tokens, where they are known, and pass@K and pass^K under repeats."
    )
    slices: list[SliceSummary] | None = Field(
        None, description="Each risk level, and the ten worst scenarios and tags, where the cases differ in them."
    )
    comparison: Comparison | None = Field(None, description="How the run differs from its baseline.")


class EvaluatorSummary(Model):
    name: str = Field(description="The Evaluator.")
    passed: int = Field(description="Evaluations that passed.")
    failed: int = Field(description="Evaluations that failed.")
    errored: int = Field(description="Evaluations that could not be made, or are missing.")
    metrics: dict[str, float] = Field(description="The means of what it reports.")


class Finding(Model):
    name: str = Field(description="The rule or slice.")
    outcome: RuleOutcome = Field(description="What it gave.")
    value: float | None = Field(None, description="The metric, with every unknown at its worst.")
    drop: float | None = Field(None, description="Under maxDrop, the paired drop, with every unknown at its worst.")
    bound: float | None = Field(None, description="Under bound, the end of the interval that was tested.")
    cases: int | None = Field(None, description="The distinct cases that were measured.")


class RuleResult(Finding):
    message: str = Field(description="The figure against the threshold, in words.")
    slices: list[Finding] | None = Field(
        None, description="Under by, the ten worst slices. The figures are the first's."
    )
    incomplete: bool | None = Field(
        None, description="The rule is blocked, and another of its slices or thresholds is an error."
    )


class Objection(Model):
    """Something apart from its rules that keeps a gate from passing."""

    reason: str = Field(description="The cause, in one word.")
    outcome: Literal["blocked", "error"] = Field(description="What it does to the gate.")
    message: str = Field(description="The cause, and what to do about it.")


class Verdict(Model):
    gate: str
    outcome: FinalOutcome
    message: str
    rules: list[RuleResult] = []
    objections: list[Objection] = []
