"""Where a Provider is, in a NetworkPolicy's terms."""

from typing import Literal

from pydantic import Field

from evalops.api.base import Model
from evalops.api.fields import Labels


class Selector(Model):
    match_labels: Labels = Field({}, description="The labels that must all be there.")


class Block(Model):
    cidr: str = Field(max_length=64, description="A range of addresses.")


class Peer(Model):
    ip_block: Block | None = Field(None, description="Addresses.")
    namespace_selector: Selector | None = Field(None, description="Namespaces. By default, the run's own.")
    pod_selector: Selector | None = Field(None, description="Pods. By default, all.")


class Port(Model):
    port: int = Field(ge=1, le=65535, description="The port of the pod or host, not of its Service.")
    protocol: Literal["TCP", "UDP"] = Field("TCP", description="The transport.")


class Egress(Model):
    to: list[Peer] = Field([], max_length=32, description="The destinations. By default, any.")
    ports: list[Port] = Field([], max_length=32, description="The ports. By default, any.")
