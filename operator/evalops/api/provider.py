"""The Provider kind."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator

from evalops.api.base import MESSAGE, READY, Column, DigestStatus, Model, Resource, Validation
from evalops.api.egress import Egress
from evalops.api.fields import PATTERN_ADVICE

URL_PATTERN = r"^https?://[^/@?#\s]+(/[^?#\s]*)?$"
PATTERN_ADVICE[URL_PATTERN] = "an http:// or https:// URL with no password or query in it"
HEADER_PATTERN = r"^[-A-Za-z0-9_.]+$"
PATTERN_ADVICE[HEADER_PATTERN] = "a header's name, of letters, digits and dashes"
LINE_PATTERN = r"^[ -~]*$"
PATTERN_ADVICE[LINE_PATTERN] = "one line of ASCII text"

Line = Annotated[str, Field(pattern=LINE_PATTERN, max_length=4096)]


def _with_host(url: str) -> str:
    if not ((parts := urlsplit(url)).hostname and parts.port != 0):  # both raise ValueError on nonsense
        raise ValueError("it needs a host, and a port above 0 if it has one")
    return url


HAS_HOST = AfterValidator(_with_host)


class KeyRef(Model):
    name: str = Field(min_length=1, max_length=253, description="The object's name, in this namespace.")
    key: str = Field(min_length=1, max_length=253, description="The key within it.")


class SecretValue(Model):
    secret_key_ref: KeyRef | None = Field(None, description="The Secret that runner pods read on a cluster.")
    env: str | None = Field(None, min_length=1, max_length=253, description="The variable that a laptop reads.")

    validations = (Validation("has(self.secretKeyRef) || has(self.env)", "set secretKeyRef, env or both"),)


class Credential(SecretValue):
    header: str | None = Field(
        None, pattern=HEADER_PATTERN, max_length=128, description="The header it is sent in. By default the protocol's."
    )
    prefix: Line | None = Field(None, description="Text before the key. By default `Bearer `, in Authorization only.")


class Signing(Model):
    region: str = Field("us-east-1", pattern=HEADER_PATTERN, max_length=64, description="The bucket's region.")
    access_key_id: SecretValue = Field(description="Where the key's ID is kept. `credential` names its secret half.")
    session_token: SecretValue | None = Field(None, description="Where a temporary key's token is kept.")


class Limits(Model):
    concurrency: int | None = Field(None, ge=1, description="The most calls in flight at once.")
    requests_per_minute: int | None = Field(None, ge=1, description="The most calls started in a minute.")
    tokens_per_minute: int | None = Field(None, ge=1, description="The most input and output tokens in a minute.")


class Authority(Model):
    config_map_key_ref: KeyRef = Field(description="The ConfigMap that holds its certificates, as PEM.")


class Tls(Model):
    ca: Authority = Field(description="The certificate authority to trust, in place of the public ones.")


class Price(Model):
    input: float = Field(ge=0, description="The price of a million input tokens.")
    output: float = Field(ge=0, description="The price of a million output tokens.")


class ProviderSpec(Model):
    protocol: Literal["openai", "anthropic", "http", "s3"] = Field(description="The API that it speaks.")
    url: Annotated[str, Field(pattern=URL_PATTERN, max_length=2048), HAS_HOST] = Field(
        description="The base URL, such as https://host/v1."
    )
    credential: Credential | None = Field(None, description="Where its API key is kept.")
    s3: Signing | None = Field(None, description="How requests to a private bucket are signed.")
    limits: Limits | None = Field(None, description="Limits that all shards and runs share.")
    prices: dict[str, Price] = Field({}, description="Prices by model name. Without one, cost is unknown.")
    headers: dict[str, Line] = Field({}, max_length=32, description="Sent with each call. They are not secret.")
    query: dict[str, str] = Field({}, max_length=32, description="Added to each URL, such as api-version.")
    tls: Tls | None = Field(None, description="For an endpoint with a private CA. Verification is always on.")
    egress: list[Egress] = Field(
        [],
        max_length=16,
        description="What runner pods may connect to for it. By default a *.svc URL's pods, else public addresses.",
    )
    allow_containers: bool = Field(False, description="Whether a candidate's own code may be given the credential.")

    validations = (
        Validation("!has(self.tls) || self.url.startsWith('https://')", "tls needs an https:// url"),
        Validation(
            "has(self.s3) == (self.protocol == 's3' && has(self.credential))",
            "a private bucket needs the protocol s3, credential (the secret key) and s3.accessKeyId together",
        ),
        Validation("self.protocol != 's3' || !self.allowContainers", "a bucket's keys are not given to containers"),
    )

    @field_validator("query")
    @classmethod
    def _holds_no_key(cls, query: dict[str, str]) -> dict[str, str]:
        for name in query:
            if re.fullmatch(r"(api|access)?[-_]?(key|token)|secret|password", name, re.IGNORECASE):
                raise ValueError(f"{name} would be stored with every run; use credential, with its header and prefix")
        return query

    @field_validator("headers")
    @classmethod
    def _may_be_sent(cls, headers: dict[str, str]) -> dict[str, str]:
        for name in headers:
            if not re.fullmatch(HEADER_PATTERN, name):
                raise ValueError(f"{name!r} is not {PATTERN_ADVICE[HEADER_PATTERN]}")
            if name.lower() in ("authorization", "api-key", "x-api-key"):
                raise ValueError(f"{name} would be stored with every run; use credential, with its header and prefix")
            if name.lower() in ("content-length", "transfer-encoding"):
                raise ValueError(f"remove {name}: evalops sets that itself")
        return headers

    def secrets(self) -> dict[str, SecretValue]:
        """By the name of each one's field."""
        signing = {"accessKeyId": self.s3.access_key_id, "sessionToken": self.s3.session_token} if self.s3 else {}
        return {role: secret for role, secret in {"credential": self.credential, **signing}.items() if secret}

    def chat_obstacle(self, parameters: dict[str, Any]) -> str | None:
        """Why no chat model can be called here with these parameters."""
        if self.protocol not in ("openai", "anthropic"):
            return f"has the protocol {self.protocol}; a model needs openai or anthropic, and an agent a service target"
        if self.protocol == "anthropic" and parameters.get("max_tokens") is None:
            return "speaks Anthropic's protocol, which requires max_tokens; add parameters: {max_tokens: 1024}"
        return None


class Provider(Resource):
    """How to reach a model or service, with its credential, limits and prices."""

    plural = "providers"
    short_names = ("evprov",)
    columns = (Column("Protocol", ".spec.protocol"), Column("URL", ".spec.url"), READY, MESSAGE)

    kind: Literal["Provider"] = "Provider"
    spec: ProviderSpec = Field(description="The endpoint and its terms.")
    status: DigestStatus = Field(default_factory=DigestStatus, description="Whether the spec is usable.")
