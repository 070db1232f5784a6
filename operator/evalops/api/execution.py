"""How a run is carried out. None of it changes what is measured."""

from typing import Literal

from pydantic import Field

from evalops.api.base import Model
from evalops.api.fields import Duration, Labels

MAX_SHARDS = 1000

Quantity = str | int | float


class Resources(Model):
    requests: dict[str, Quantity] = Field({}, description="Replaces the default request of each resource named.")
    limits: dict[str, Quantity] = Field({}, description="Replaces the default limit of each resource named.")


class Toleration(Model):
    key: str | None = Field(None, max_length=317, description="The taint's key.")
    operator: Literal["Exists", "Equal"] | None = Field(None, description="How the value is compared.")
    value: str | None = Field(None, max_length=63, description="The taint's value.")
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = Field(None, description="Its effect.")
    toleration_seconds: int | None = Field(None, description="How long a NoExecute taint is tolerated.")


class PullSecret(Model):
    name: str = Field(min_length=1, max_length=253, description="The Secret's name.")


class Pod(Model):
    tolerations: list[Toleration] = Field([], max_length=32, description="The taints that the pods tolerate.")
    node_selector: Labels = Field({}, description="The labels that a pod's node must have.")
    image_pull_secrets: list[PullSecret] = Field(
        [], max_length=16, description="Pull secrets, which an EvalPolicy must allow."
    )


class Execution(Model):
    shards: int | None = Field(
        None, ge=1, le=MAX_SHARDS, description="Parts of the run, a pod each. By default one for 250 results, up to 4."
    )
    parallelism: int | None = Field(None, ge=1, le=MAX_SHARDS, description="Shards that run at once. By default, all.")
    concurrency: int = Field(32, ge=1, le=4096, description="Cases in flight in each shard.")
    case_timeout: Duration = Field("120s", description="How long the target's calls for one case may take in all.")
    deadline: Duration = Field("6h", description="How long the run may take, once it has started.")
    start_deadline: Duration = Field("10m", description="How long the run may wait for its references or its pods.")
    queue_deadline: Duration = Field(
        "24h", description="How long the run may be queued, which no other deadline counts."
    )
    priority: int = Field(0, ge=-1000, le=1000, description="Higher ones leave the namespace's queue first.")
    retries: int = Field(4, ge=0, le=20, description="How often a failed call is tried again, and a failed pod.")
    stop_when_blocked: bool = Field(False, description="Cancel the run once no remaining result could save a gate.")
    resources: Resources = Field(default_factory=Resources, description="The runner container's requests and limits.")
    pod: Pod = Field(default_factory=Pod, description="Where runner pods are placed.")
