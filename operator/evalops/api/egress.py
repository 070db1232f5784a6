"""Where a Provider is, in a NetworkPolicy's terms."""

from ipaddress import ip_network
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evalops.api.base import Model, Validation
from evalops.api.fields import Labels

_Range = Annotated[str, Field(max_length=64)]


class Selector(Model):
    match_labels: Labels = Field({}, description="The labels that must all be there.")


class Block(Model):
    cidr: _Range = Field(description="A range of addresses, such as 10.1.2.0/24 or 10.1.2.3/32.")
    excepted: list[_Range] = Field([], alias="except", max_length=64, description="Smaller ranges that stay closed.")

    @model_validator(mode="after")
    def _are_ranges(self) -> Self:
        if bare := [text for text in (self.cidr, *self.excepted) if "/" not in text]:
            raise ValueError(f"{bare[0]} is no range; for one address add /32, or /128 in IPv6")
        whole = ip_network(self.cidr)
        for part in map(ip_network, self.excepted):
            if part.network_address not in whole or part.prefixlen <= whole.prefixlen:
                raise ValueError(f"{part} is not a smaller range within {whole}")
        return self


class Peer(Model):
    ip_block: Block | None = Field(None, description="Addresses.")
    namespace_selector: Selector | None = Field(None, description="Namespaces. By default, the run's own.")
    pod_selector: Selector | None = Field(None, description="Pods. By default, all.")

    validations = (
        Validation(
            "has(self.ipBlock) != (has(self.namespaceSelector) || has(self.podSelector))",
            "set either ipBlock, or namespaceSelector and podSelector or one of them",
        ),
    )


class Port(Model):
    port: int = Field(ge=1, le=65535, description="The port of the pod or host, not of its Service.")
    protocol: Literal["TCP", "UDP"] = Field("TCP", description="The transport.")


class Egress(Model):
    to: list[Peer] = Field([], max_length=32, description="The destinations. By default, any.")
    ports: list[Port] = Field([], max_length=32, description="The ports. By default, any.")
