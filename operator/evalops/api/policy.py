"""The EvalPolicy kind."""

from typing import Literal

from pydantic import Field

from evalops.api.base import MESSAGE, READY, Model, Resource, Status


class Quota(Model):
    runs: int | None = Field(None, ge=0, description="The most runs under way at once.")


class EvalPolicySpec(Model):
    quota: Quota = Field(default_factory=Quota, description="Runs over quota queue.")


class EvalPolicy(Resource):
    """A namespace's quotas and isolation. Several combine by the strictest value."""

    plural = "evalpolicies"
    short_names = ("evpol",)
    columns = (READY, MESSAGE)

    kind: Literal["EvalPolicy"] = "EvalPolicy"
    spec: EvalPolicySpec = Field(description="The limits.")
    status: Status = Field(default_factory=Status, description="Whether the spec is usable.")
