"""The Gate kind."""

from typing import Literal

from pydantic import Field

from evalops.api.base import MESSAGE, READY, VERSION_AND_STAGE, DigestStatus, Model, Resource, Validation, Versioned
from evalops.api.fields import CaseCondition, Name, Reference


class Requires(Model):
    datasets: list[Reference] = Field([], max_length=32, description="The run must have these; rules see no others.")
    evaluators: list[Reference] = Field([], max_length=32, description="The run must have these; rules see no others.")


class Rule(Model):
    name: Name = Field(description="The rule's name in verdicts.")
    metric: str = Field(max_length=64, description="What to measure.")
    evaluator: Name | None = Field(None, description="Measures this evaluator alone.")
    where: CaseCondition | None = Field(None, description="A CEL condition on the case, which narrows the rule.")
    min: float | None = Field(None, description="The least value that passes.")
    max: float | None = Field(None, description="The greatest value that passes.")
    bound: Literal["point", "lower", "upper"] = Field("point", description="Tests an end of the 95% interval instead.")
    action: Literal["block", "requireApproval", "warn"] = Field("block", description="What a failure does.")

    validations = (Validation("has(self.min) || has(self.max)", "a rule needs a threshold: set min or max"),)


class GateSpec(Versioned):
    stage: Literal["draft", "active", "deprecated", "retired"] = Field(
        "active", description="Where it is in its life. A gate that is not active blocks."
    )
    requires: Requires = Field(default_factory=Requires, description="What a run must include.")
    rules: list[Rule] = Field(min_length=1, max_length=32, description="What the results must show.")


class Gate(Resource):
    """What a release must show."""

    plural = "gates"
    short_names = ("evgate",)
    columns = (*VERSION_AND_STAGE, READY, MESSAGE)

    kind: Literal["Gate"] = "Gate"
    spec: GateSpec = Field(description="The requirements and rules.")
    status: DigestStatus = Field(default_factory=DigestStatus, description="Whether the spec is usable.")
