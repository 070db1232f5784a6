"""The Evaluator kind."""

from typing import Literal

from pydantic import Field

from evalops.api.base import MESSAGE, READY, VERSION_AND_STAGE, DigestStatus, Resource, Versioned, exactly_one
from evalops.api.checks import Check
from evalops.api.fields import Risk
from evalops.api.methods import Retrieval
from evalops.api.selection import Select

_KINDS = ("checks", "retrieval")


class EvaluatorSpec(Versioned):
    stage: Literal["experimental", "calibrated", "active", "deprecated"] = Field(
        "active", description="Where it is in its life. Gates accept only active and calibrated evaluators."
    )
    checks: list[Check] | None = Field(None, min_length=1, max_length=100, description="Tests that must all hold.")
    retrieval: Retrieval | None = Field(None, description="Measures `trace.retrieved` against `expected`.")
    select: Select | None = Field(None, description="The cases that it applies to. By default, all.")
    severity: Risk = Field("medium", description="How bad a failure is. A critical one blocks every gate.")
    advisory: bool = Field(False, description="Whether it is only reported, and decides no case.")

    validations = (exactly_one(*_KINDS),)

    @property
    def kind(self) -> str:
        return next(kind for kind in _KINDS if getattr(self, kind) is not None)

    def needs_baseline(self) -> bool:
        """Whether it reads the baseline's output."""
        return False

    def providers(self) -> list[str]:
        """The Providers that it calls."""
        return []


class Evaluator(Resource):
    """One way to judge an answer."""

    plural = "evaluators"
    short_names = ("evor",)
    columns = (*VERSION_AND_STAGE, READY, MESSAGE)

    kind: Literal["Evaluator"] = "Evaluator"
    spec: EvaluatorSpec = Field(description="The method, and the cases that it applies to.")
    status: DigestStatus = Field(default_factory=DigestStatus, description="Whether the spec is usable.")
