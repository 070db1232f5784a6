"""The Dataset kind."""

from typing import Any, Literal

from pydantic import Field

from evalops.api.base import (
    MESSAGE,
    READY,
    VERSION_AND_STAGE,
    Column,
    DigestStatus,
    Model,
    Resource,
    Versioned,
    exactly_one,
)
from evalops.api.fields import Digest, RowTemplate
from evalops.api.provider import KeyRef

Purpose = Literal["smoke", "golden", "regression", "redTeam", "holdout", "production", "calibration", "synthetic"]
Format = Literal["jsonl", "json"]


class Source(Model):
    inline: list[dict[str, Any]] | None = Field(None, min_length=1, description="The rows themselves, up to 128 KiB.")
    config_map: KeyRef | None = Field(None, description="A file kept in a ConfigMap.")
    digest: Digest | None = Field(None, description="A file that `evalops apply` uploaded.")
    file: str | None = Field(
        None, min_length=1, max_length=4096, description="A file, relative to the manifest. Only the CLI can read it."
    )

    validations = (exactly_one("inline", "configMap", "digest", "file"),)


class DatasetSpec(Versioned):
    stage: Literal["draft", "reviewing", "active", "deprecated", "archived"] = Field(
        "active", description="Where it is in its life. Gates block a run whose dataset is not active."
    )
    purpose: Purpose | None = Field(None, description="What the cases are for. Conditions see it as `case.purpose`.")
    source: Source = Field(description="Where the rows come from.")
    format: Format | None = Field(None, description="The file's format. By default it follows from the extension.")
    fields: dict[str, RowTemplate] = Field(
        {}, description="Sets a case field from a column's name, or from a template over `row`."
    )


class DatasetStatus(DigestStatus):
    cases: int | None = Field(None, description="How many distinct cases it holds.")


class Dataset(Resource):
    """Versioned cases."""

    plural = "datasets"
    short_names = ("evds",)
    columns = (*VERSION_AND_STAGE, Column("Cases", ".status.cases", "integer"), READY, MESSAGE)

    kind: Literal["Dataset"] = "Dataset"
    spec: DatasetSpec = Field(description="The cases and their card.")
    status: DatasetStatus = Field(default_factory=DatasetStatus, description="What was read from the source.")
