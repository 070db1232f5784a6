"""What all kinds share."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal, Self

import msgspec
from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from evalops.api import API_VERSION
from evalops.api.fields import Digest, Labels, Name, Version
from evalops.expressions.conditions import compile_condition

_SELF = frozenset({"self"})


@dataclass(frozen=True)
class Validation:
    """A CEL rule on an object. The API server and the CLI evaluate the same text."""

    rule: str
    message: str

    @property
    def is_transition(self) -> bool:
        return "oldSelf" in self.rule


def exactly_one(*fields: str) -> Validation:
    count = " + ".join(f"(has(self.{field}) ? 1 : 0)" for field in fields)
    return Validation(f"{count} == 1", f"set exactly one of {', '.join(fields)}")


class Model(BaseModel):
    # Strict, as the API server is. Building is deferred so that a command pays only for the models it uses.
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        strict=True,
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
    )
    validations: ClassVar[tuple[Validation, ...]] = ()

    @model_validator(mode="after")
    def _obey_validations(self) -> Self:
        if rules := [validation for validation in self.validations if not validation.is_transition]:
            scope = {"self": self.dump()}
            for validation in rules:
                if not compile_condition(validation.rule, _SELF, reads_text=False).holds(scope):
                    raise ValueError(validation.message)
        return self

    def dump(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


def digest_of(content: Any) -> str:
    return "sha256:" + hashlib.sha256(msgspec.json.encode(content, order="sorted")).hexdigest()


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).strftime("%Y-%m-%dT%H:%M:%SZ")


def moment(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


class Versioned(Model):
    """The spec of a kind that runs refer to as `name`, `name@version` or `name@sha256:…`."""

    version: Version | None = Field(None, description="A name for this content, which `name@version` refers to.")
    owner: str | None = Field(None, max_length=256, description="The person or team that answers for it.")
    description: str | None = Field(None, max_length=4096, description="What it is for.")

    def digest(self) -> str:
        """Of what it does. Defaults are left out, so that a release which adds a field changes no digest."""
        card = {"version", "owner", "description", "stage"}
        return digest_of(self.model_dump(mode="json", exclude_defaults=True, exclude=card))


class Condition(Model):
    type: str = Field(description="Ready, Reconciling or Stalled, as kstatus reads them.")
    status: Literal["True", "False"] = Field(description="Whether the condition holds.")
    reason: str = Field(description="The cause, in one word.")
    message: str = Field(description="The cause, and what to do about it.")
    observed_generation: int = Field(description="The generation that this describes.")
    last_transition_time: str = Field(description="When the status last changed.")


class Status(Model):
    observed_generation: int = Field(
        -1, description="The generation that this describes. It is -1, which no client reads as ready, until then."
    )
    conditions: list[Condition] | None = Field(None, description="Ready, and Reconciling or Stalled while they hold.")

    def condition(self, kind: str) -> Condition | None:
        return next((condition for condition in self.conditions or () if condition.type == kind), None)

    def holds(self, kind: str) -> bool:
        condition = self.condition(kind)
        return condition is not None and condition.status == "True"


class DigestStatus(Status):
    digest: Digest | None = Field(None, description="The digest of the content, which `name@sha256:…` refers to.")


class Metadata(Model):
    model_config = ConfigDict(extra="ignore")

    name: Name
    namespace: Name = "default"
    uid: str = ""
    generation: int = 1
    creation_timestamp: str | None = None
    labels: Labels = {}
    annotations: dict[str, str] = {}


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get`."""

    name: str
    path: str
    type: str = "string"
    wide: bool = False


READY = Column("Ready", '.status.conditions[?(@.type=="Ready")].status')
MESSAGE = Column("Message", '.status.conditions[?(@.type=="Ready")].message')
VERSION_AND_STAGE = (Column("Version", ".spec.version"), Column("Stage", ".spec.stage"))


class Resource(Model):
    """A custom resource. Each kind adds `kind`, `spec` and `status`."""

    plural: ClassVar[str]
    short_names: ClassVar[tuple[str, ...]]
    columns: ClassVar[tuple[Column, ...]]

    api_version: Literal["evalops.io/v1alpha1"] = API_VERSION  # type: ignore[assignment]
    kind: str
    metadata: Metadata

    @property
    def name(self) -> str:
        return self.metadata.name
