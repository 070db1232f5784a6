"""A run's figures, and what a gate makes of them."""

from typing import Literal

from pydantic import Field

from evalops.api.base import Model

FinalOutcome = Literal["passed", "blocked", "approvalRequired", "error"]
GateOutcome = Literal["pending"] | FinalOutcome


class Estimate(Model):
    value: float = Field(description="The measured value.")
    low: float = Field(description="The lower end of its 95% interval.")
    high: float = Field(description="The upper end of its 95% interval.")


class Summary(Model):
    cases: int = Field(description="Distinct cases.")
    results: int = Field(description="Cases times trials. Passed, failed and errored add up to it.")
    passed: int = Field(description="Results that passed.")
    failed: int = Field(description="Results that failed.")
    errored: int = Field(description="Results that could not be measured, or are missing.")
    critical_failures: int = Field(description="Failures of a critical case or a critical evaluator.")
    pass_rate: Estimate = Field(description="Passed over results.")
    metrics: dict[str, int | float] = Field(description="Latency, cost and tokens, where they are known.")


class EvaluatorSummary(Model):
    name: str = Field(description="The Evaluator.")
    passed: int = Field(description="Evaluations that passed.")
    failed: int = Field(description="Evaluations that failed.")
    errored: int = Field(description="Evaluations that could not be made, or are missing.")
    metrics: dict[str, float] = Field(description="The means of what it reports.")


class RuleResult(Model):
    name: str = Field(description="The rule.")
    outcome: FinalOutcome | Literal["warning"] = Field(description="What the rule gave.")
    value: float | None = Field(None, description="The metric, with every unknown at its worst.")
    message: str = Field(description="The figure against the threshold, in words.")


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
