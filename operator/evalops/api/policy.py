"""The EvalPolicy kind."""

from typing import Annotated, Literal

from pydantic import Field

from evalops.api.base import MESSAGE, READY, Model, Resource, Status
from evalops.api.execution import Quantity, Toleration
from evalops.api.fields import Duration, Labels
from evalops.api.traces import TracePolicy

_Names = list[Annotated[str, Field(min_length=1, max_length=512)]]


class CostQuota(Model):
    amount: float = Field(ge=0, description="In the currency of the Providers' prices.")
    per: Duration = Field(description="The window, which ends now. A run's cost leaves it this long after its end.")


class Quota(Model):
    runs: int | None = Field(None, ge=0, description="The most runs under way at once.")
    pods: int | None = Field(None, ge=0, description="The most runner pods at once.")
    cost: CostQuota | None = Field(None, description="The most that targets and judges may cost.")


class Ceilings(Model):
    deadline: Duration | None = Field(None, description="The longest execution.deadline.")
    start_deadline: Duration | None = Field(None, description="The longest that a run's pods may be stuck.")
    resources: dict[str, Quantity] = Field({}, max_length=32, description="The most that one container may have.")


class Allowed(Model):
    images: _Names | None = Field(
        None, max_length=256, description="Globs of images. `*` stops at a slash and `**` does not. By default, any."
    )
    secrets: _Names | None = Field(
        None, max_length=256, description="Secrets that a run itself may name, pull secrets too. By default, none."
    )


class ForcedPod(Model):
    runtime_class_name: str | None = Field(
        None, min_length=1, max_length=253, description="The RuntimeClass of the pods, such as gvisor."
    )
    node_selector: Labels = Field({}, max_length=32, description="Added to the run's own, which may not contradict it.")
    tolerations: list[Toleration] = Field([], max_length=32, description="Added to the run's own.")
    labels: Labels = Field({}, max_length=32, description="Put on the Job and its pods.")


class EvalPolicySpec(Model):
    quota: Quota = Field(default_factory=Quota, description="Runs over quota queue. Runs that can never fit fail.")
    max: Ceilings = Field(default_factory=Ceilings, description="A default gives way. A run that asks for more fails.")
    allow: Allowed = Field(default_factory=Allowed, description="What a run's pods may use.")
    pod: ForcedPod = Field(default_factory=ForcedPod, description="What every runner pod gets.")
    retention: Duration | None = Field(
        None, description="How long the results of a deleted run are kept after its end. By default, for good."
    )
    legal_hold: bool | None = Field(
        None, description="True stops all deletion of evidence. Only false lifts it: deleting the policy does not."
    )
    traces: TracePolicy | None = Field(None, description="What is kept of production traces.")


class EvalPolicy(Resource):
    """A namespace's quotas and isolation. Several combine by the strictest value."""

    plural = "evalpolicies"
    short_names = ("evpol",)
    columns = (READY, MESSAGE)

    kind: Literal["EvalPolicy"] = "EvalPolicy"
    spec: EvalPolicySpec = Field(description="The limits.")
    status: Status = Field(default_factory=Status, description="Whether the spec is usable.")
