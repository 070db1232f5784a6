"""The Provider kind."""

from typing import Literal

from pydantic import Field

from evalops.api.base import MESSAGE, READY, Column, DigestStatus, Model, Resource, Validation
from evalops.api.fields import PATTERN_ADVICE

URL_PATTERN = r"^https?://[^/@?#\s]+(/[^?#\s]*)?$"
PATTERN_ADVICE[URL_PATTERN] = "an http:// or https:// URL with no password or query in it"


class KeyRef(Model):
    name: str = Field(min_length=1, max_length=253, description="The object's name, in this namespace.")
    key: str = Field(min_length=1, max_length=253, description="The key within it.")


class Credential(Model):
    secret_key_ref: KeyRef | None = Field(None, description="The Secret that runner pods read on a cluster.")
    env: str | None = Field(None, min_length=1, max_length=253, description="The variable that a laptop reads.")

    validations = (Validation("has(self.secretKeyRef) || has(self.env)", "set secretKeyRef, env or both"),)


class Limits(Model):
    concurrency: int | None = Field(None, ge=1, description="The most calls in flight at once.")
    requests_per_minute: int | None = Field(None, ge=1, description="The most calls started in a minute.")


class Price(Model):
    input: float = Field(ge=0, description="The price of a million input tokens.")
    output: float = Field(ge=0, description="The price of a million output tokens.")


class ProviderSpec(Model):
    protocol: Literal["openai"] = Field(description="The API that it speaks.")
    url: str = Field(pattern=URL_PATTERN, max_length=2048, description="The base URL, such as https://host/v1.")
    credential: Credential | None = Field(None, description="Where its API key is kept.")
    limits: Limits | None = Field(None, description="Limits that all shards and runs share.")
    prices: dict[str, Price] = Field({}, description="Prices by model name. Without one, cost is unknown.")


class Provider(Resource):
    """How to reach a model, with its credential, limits and prices."""

    plural = "providers"
    short_names = ("evprov",)
    columns = (Column("Protocol", ".spec.protocol"), Column("URL", ".spec.url"), READY, MESSAGE)

    kind: Literal["Provider"] = "Provider"
    spec: ProviderSpec = Field(description="The endpoint and its terms.")
    status: DigestStatus = Field(default_factory=DigestStatus, description="Whether the spec is usable.")
