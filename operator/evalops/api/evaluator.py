"""The Evaluator kind."""

from typing import Literal

from pydantic import Field

from evalops.api.base import (
    MESSAGE,
    READY,
    VERSION_AND_STAGE,
    Column,
    DigestStatus,
    Resource,
    Validation,
    Versioned,
    exactly_one,
)
from evalops.api.checks import Check
from evalops.api.fields import Risk
from evalops.api.judge import CalibrationStatus, Judge, Pairwise
from evalops.api.methods import Code, Human, Panel, Referral, Retrieval, Sandboxed, Script
from evalops.api.selection import Select

_KINDS = ("checks", "script", "code", "retrieval", "judge", "pairwise", "human")


class EvaluatorSpec(Versioned):
    stage: Literal["experimental", "calibrated", "active", "deprecated"] = Field(
        "active", description="Where it is in its life. Gates accept only active and calibrated evaluators."
    )
    checks: list[Check] | None = Field(None, min_length=1, max_length=100, description="Tests that must all hold.")
    script: Script | None = Field(None, description="A Python function, run in the sandbox.")
    code: Code | None = Field(None, description="A Python program made from the output, run in the sandbox.")
    retrieval: Retrieval | None = Field(None, description="Measures `trace.retrieved` against `expected`.")
    judge: Judge | None = Field(None, description="A model's verdict.")
    pairwise: Pairwise | None = Field(None, description="A model's choice between this output and the baseline's.")
    human: Human | None = Field(None, description="People's verdicts, given in Reviews.")
    review: Referral | None = Field(None, description="With `judge`, leaves the verdicts that it doubts to people.")
    select: Select | None = Field(None, description="The cases that it applies to. By default, all.")
    severity: Risk = Field("medium", description="How bad a failure is. A critical one blocks every gate.")
    advisory: bool = Field(False, description="Whether it is only reported, and decides no case.")
    each_turn: bool = Field(False, description="Whether every turn of a conversation must pass, not just its end.")

    validations = (
        exactly_one(*_KINDS),
        Validation("!has(self.pairwise) || !self.eachTurn", "pairwise compares final answers; remove eachTurn"),
        Validation("!has(self.review) || has(self.judge)", "only a judge refers verdicts to people; remove review"),
        Validation(
            "!(has(self.human) || has(self.review)) || !self.eachTurn",
            "people label a whole conversation; remove eachTurn",
        ),
    )

    @property
    def kind(self) -> str:
        return next(kind for kind in _KINDS if getattr(self, kind) is not None)

    @property
    def any_judge(self) -> Judge | None:
        """`judge` or `pairwise`."""
        return self.judge or self.pairwise

    @property
    def sandboxed(self) -> Sandboxed | None:
        """`script` or `code`."""
        return self.script or self.code

    @property
    def panel(self) -> Panel | None:
        """`human` or `review`."""
        return self.human or self.review

    def needs_baseline(self) -> bool:
        """Whether it reads the baseline's output."""
        return self.pairwise is not None

    def providers(self) -> list[str]:
        """The Providers that it calls."""
        return [self.any_judge.provider] if self.any_judge else []


class EvaluatorStatus(DigestStatus):
    calibration: CalibrationStatus | None = Field(None, description="How a judge did on its labelled cases.")


class Evaluator(Resource):
    """One way to judge an answer."""

    plural = "evaluators"
    short_names = ("evor",)
    columns = (*VERSION_AND_STAGE, Column("Calibration", ".status.calibration.outcome"), READY, MESSAGE)

    kind: Literal["Evaluator"] = "Evaluator"
    spec: EvaluatorSpec = Field(description="The method, and the cases that it applies to.")
    status: EvaluatorStatus = Field(
        default_factory=EvaluatorStatus, description="Whether the spec is usable, and a judge's calibration."
    )
