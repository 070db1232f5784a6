"""A model as a judge, and how far it can be trusted."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from evalops.api.base import Model
from evalops.api.fields import CASE_NAMES, AnswerTemplate, Digest, Duration, Name, Rate, Reference, compiles
from evalops.expressions.templates import compile_tree

# Of the baseline there is only the output, and anything more would tell the two answers apart.
_PairTemplate = Annotated[AnswerTemplate, compiles(compile_tree, CASE_NAMES | {"output", "json"})]


class Calibration(Model):
    dataset: Reference = Field(description="Cases with `output` and a trusted `label`. Both labels must occur.")
    min_agreement: Rate = Field(description="The lowest share of verdicts that must agree with the labels.")
    max_false_pass: Rate = Field(description="The highest share of bad answers that the judge may pass.")
    max_age: Duration = Field("30d", description="How long a calibration stands.")


class Judge(Model):
    provider: Name = Field(description="The Provider that serves the judge.")
    model: str = Field(min_length=1, max_length=256, description="The model's name at the Provider.")
    rubric: AnswerTemplate = Field(description="A template of what to judge by. The input and the answer are added.")
    parameters: dict[str, Any] = Field({}, description="Sent as they are, such as temperature. Nothing else is added.")
    calibration: Calibration | None = Field(
        None, description="How it is tested. Without one, a rule that depends on it needs an approval."
    )

    @field_validator("parameters")
    @classmethod
    def _leave_ours(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted(parameters.keys() & {"model", "messages", "system", "stream", "n"}):
            raise ValueError(f"remove {', '.join(taken)}: a judge is sent evalops' own messages, for one whole reply")
        return parameters


class Pairwise(Judge):
    rubric: _PairTemplate = Field(description="A template of what to compare by. The input and both answers are added.")


class OrderFigures(Model):
    first: Literal["output", "baseline"] = Field(description="The answer that was shown first.")
    correct: int = Field(description="Verdicts that agree with the label.")
    kappa: float = Field(description="Cohen's kappa between these verdicts and the labels.")


class CalibrationFigures(Model):
    cases: int = Field(description="Labelled answers that the judge was asked about.")
    unusable: int = Field(description="Those for which it gave no verdict. Each counts against it.")
    agreement: float = Field(description="The share of verdicts that agree with the label; pairwise, of both orders.")
    kappa: float = Field(description="Cohen's kappa between the verdicts and the labels.")
    false_pass_rate: float = Field(description="The share of bad answers that it did not fail.")
    false_fail_rate: float = Field(description="The share of good answers that it did not pass.")
    position_consistency: float | None = Field(None, description="The share of pairs with one verdict in both orders.")
    verbosity_bias: float | None = Field(None, description="How much more than the labels it favours longer answers.")
    orders: list[OrderFigures] | None = Field(None, description="A pairwise judge's figures in each order.")


class CalibrationStatus(CalibrationFigures):
    outcome: Literal["passed", "failed", "error"] = Field(
        description="Whether the judge met both thresholds. After an error, such as an outage, it is run again."
    )
    message: str = Field(description="The outcome and its cause, in words.")
    digest: Digest = Field(description="The digest of the judge, its endpoint, prompt and dataset together.")
    run: Name = Field(description="The run that holds the verdicts.")
    run_uid: str = Field(alias="runUID", description="Its UID.")
    calibrated_at: str = Field(description="When that run ended.")
    expires_at: str = Field(description="When the judge must be run again.")

    def vouches_at(self, moment: str) -> bool:
        return self.outcome == "passed" and moment <= self.expires_at
