"""The Dataset kind."""

import io
import re
from typing import Annotated, Any, Literal
from urllib.parse import unquote

import msgspec
from pydantic import Field, field_validator

from evalops.api.base import (
    MESSAGE,
    READY,
    VERSION_AND_STAGE,
    Column,
    DigestStatus,
    Model,
    Resource,
    Validation,
    Versioned,
    exactly_one,
)
from evalops.api.fields import PATTERN_ADVICE, Digest, Name, RowTemplate
from evalops.api.provider import HAS_HOST, KeyRef
from evalops.api.records import Case, Trace
from evalops.api.traces import TraceSource
from evalops.text import quote

Purpose = Literal["smoke", "golden", "regression", "redTeam", "holdout", "production", "calibration", "synthetic"]
Format = Literal["jsonl", "json", "yaml", "csv", "tsv", "xlsx", "parquet", "otlp"]

MAX_INLINE_BYTES = 128 << 10
WITHHELD_PURPOSES = ("holdout", "redTeam")  # on a cluster, reading such cases takes a permission of its own

LINK_PATTERN = r"^https?://[^/@?#\s]+([/?][^#\s]*)?$"
SHA256_PATTERN = r"^(sha256:)?[0-9a-fA-F]{64}$"
PATTERN_ADVICE[LINK_PATTERN] = "an http:// or https:// URL with no password in it"
PATTERN_ADVICE[SHA256_PATTERN] = "64 hexadecimal digits, as sha256sum prints them"

Sha256 = Annotated[str, Field(pattern=SHA256_PATTERN, max_length=71)]


class Link(Model):
    url: Annotated[str, Field(pattern=LINK_PATTERN, max_length=4096), HAS_HOST] = Field(
        description="Where the file is. No credential is sent."
    )
    sha256: Sha256 = Field(description="The file's SHA-256. Any other content is refused.")


class StoredObject(Model):
    provider: Name = Field(description="A Provider with the protocol s3 or http.")
    path: str = Field(min_length=1, max_length=1024, description="The file's key or path, below the Provider's URL.")
    sha256: Sha256 | None = Field(None, description="The file's SHA-256, to refuse any other content.")

    @field_validator("path")
    @classmethod
    def _stays_below(cls, path: str) -> str:
        parts = re.split(r"[/\\]", unquote(path))  # as the most lenient server would read it
        if not path.isprintable() or any(part.partition(";")[0].strip() in ("", ".", "..") for part in parts):
            raise ValueError("write it like folder/cases.csv, with no leading slash and no empty, `.` or `..` part")
        return path


class Source(Model):
    inline: list[dict[str, Any]] | None = Field(None, min_length=1, description="The rows themselves, up to 128 KiB.")
    config_map: KeyRef | None = Field(None, description="A file kept in a ConfigMap.")
    digest: Digest | None = Field(None, description="A file that `evalops apply` or `dataset push` uploaded.")
    url: Link | None = Field(None, description="A public file, pinned by its digest.")
    object: StoredObject | None = Field(None, description="A file in a bucket, or behind a credential.")
    file: str | None = Field(
        None, min_length=1, max_length=4096, description="A file, relative to the manifest. Only the CLI can read it."
    )
    traces: TraceSource | None = Field(None, description="A window of production traces, taken anew by each run.")

    validations = (exactly_one("inline", "configMap", "digest", "url", "object", "file", "traces"),)

    @property
    def is_remote(self) -> bool:
        return bool(self.url or self.object)

    @property
    def remote_name(self) -> str | None:
        """It ends as the file's name does, which gives the format."""
        if self.url:
            return self.url.url.partition("?")[0]
        return f"{self.object.provider}/{self.object.path}" if self.object else None

    @property
    def pinned(self) -> str | None:
        """The digest that its file must have."""
        remote = self.url or self.object
        return f"sha256:{remote.sha256[-64:].lower()}" if remote and remote.sha256 else self.digest

    @field_validator("inline")
    @classmethod
    def _fits(cls, rows: list[dict[str, Any]] | None) -> list[dict[str, Any]] | None:
        if (size := len(msgspec.json.encode(rows))) > MAX_INLINE_BYTES:
            raise ValueError(f"inline rows may take 128 KiB, and these take {size >> 10:,}; move them to a `file`")
        return rows


class DatasetSpec(Versioned):
    stage: Literal["draft", "reviewing", "active", "deprecated", "archived"] = Field(
        "active", description="Where it is in its life. Gates block a run whose dataset is not active."
    )
    purpose: Purpose | None = Field(
        None,
        description="What the cases are for. On a cluster, the contents of holdout and redTeam cases are withheld.",
    )
    lineage: str | None = Field(None, max_length=4096, description="Where the cases came from, and how they were made.")
    classification: Literal["public", "internal", "confidential", "restricted"] | None = Field(
        None, description="How sensitive the cases are. It informs people, and grants or denies nothing."
    )
    allowed_use: str | None = Field(None, max_length=4096, description="What the cases may and may not be used for.")
    source: Source = Field(description="Where the rows come from.")
    format: Format | None = Field(
        None, description="The file's format. By default, and apart from otlp, its extension gives it."
    )
    encoding: str | None = Field(
        None, max_length=32, description="A text file's encoding, such as big5. By default it is detected."
    )
    columns: list[Annotated[str, Field(min_length=1, max_length=256)]] | None = Field(
        None, min_length=1, max_length=1000, description="The columns' names, for a table with no header."
    )
    sheet: str | None = Field(
        None, max_length=31, description="The sheet of an xlsx file. By default, the only one that holds cases."
    )
    quoting: bool = Field(True, description="False for a CSV or TSV file whose quotation marks are ordinary text.")
    fields: dict[str, RowTemplate] = Field(
        {},
        max_length=200,
        description="Sets a case field, or a member such as `trace.state`, from a column or a template over `row`.",
    )

    validations = (
        Validation(
            "!has(self.source.traces) || (size(self.fields) == 0 && "
            "(!has(self.purpose) || !(self.purpose in ['holdout', 'redTeam', 'calibration'])))",
            "a window of traces takes no fields, and cannot be a holdout, redTeam or calibration set",
        ),
    )

    @field_validator("encoding")
    @classmethod
    def _is_encoding(cls, encoding: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{quote(encoding)} is not an encoding such as utf-8, gb18030, big5 or cp1252") from None
        return encoding

    @field_validator("fields")
    @classmethod
    def _are_case_fields(cls, fields: dict[str, str]) -> dict[str, str]:
        for field in fields:
            name, _, member = field.partition(".")
            if name == "trace" and member:
                if member not in Trace.__struct_encode_fields__:
                    raise ValueError(f"a trace has no {quote(member)}; use {', '.join(Trace.__struct_encode_fields__)}")
            elif field not in Case.__struct_encode_fields__ and not (member and name in ("context", "metadata")):
                known = ", ".join(Case.__struct_encode_fields__)
                raise ValueError(f"a case has no field {quote(field)}; use {known}, context.NAME or metadata.NAME")
        return fields


class Counts(Model):
    """Cases by each value. Rare scenarios and tags are added up under `(other)`."""

    risk: dict[str, int] = Field(description="Cases by risk.")
    state: dict[str, int] = Field(description="Cases by state. Only approved ones run.")
    scenario: dict[str, int] = Field(description="Cases by scenario, for the commonest scenarios.")
    tag: dict[str, int] = Field(description="Cases by tag, for the commonest tags.")


class DatasetStatus(DigestStatus):
    cases: int | None = Field(None, description="How many distinct cases it holds.")
    counts: Counts | None = Field(None, description="The cases by risk, state, scenario and tag.")
    encoding: str | None = Field(None, description="The encoding that the file was read in, unless it is Unicode.")


class Dataset(Resource):
    """Versioned cases."""

    plural = "datasets"
    short_names = ("evds",)
    columns = (*VERSION_AND_STAGE, Column("Cases", ".status.cases", "integer"), READY, MESSAGE)

    kind: Literal["Dataset"] = "Dataset"
    spec: DatasetSpec = Field(description="The cases and their card.")
    status: DatasetStatus = Field(default_factory=DatasetStatus, description="What was read from the source.")
