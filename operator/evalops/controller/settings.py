"""What the chart tells the operator."""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from evalops.api.base import Model
from evalops.api.execution import PullSecret
from evalops.api.fields import Duration


class RunnerSettings(Model):
    image: str
    image_pull_policy: str
    image_pull_secrets: list[PullSecret] = []
    resources: dict[str, dict[str, Any]]
    tmp_size: str
    keep_job_seconds: int


class TargetSettings(Model):
    resources: dict[str, dict[str, Any]] = {}
    tmp_size: str = "1Gi"


class SandboxSettings(Model):
    jobs: int = Field(2, ge=1)
    requests: dict[str, Any] = {}


class FetchSettings(Model):
    deadline: Duration = "15m"
    s3_image: str = ""


class WorkerSettings(Model):
    count: int
    memory: str
    timeout: str


class GatewaySettings(Model):
    requests_per_second: int = 500
    strangers_per_second: int = 10
    tls_folder: Path | None = None  # with tls.crt, tls.key and ca.crt


class RetentionSettings(Model):
    interval: Duration = "1h"


class Settings(Model):
    store: str
    gateway_url: str  # for pods
    gateway_service: str  # for the service proxy: namespace/[https:]name:port
    runner: RunnerSettings
    target: TargetSettings = Field(default_factory=TargetSettings)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    fetch: FetchSettings = Field(default_factory=FetchSettings)
    workers: WorkerSettings
    gateway: GatewaySettings = Field(default_factory=GatewaySettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    namespaces: list[str] = []  # by default, all
    log_level: str

    def gateway_authority(self) -> str | None:
        """Read each time, since the Secret may be renewed."""
        folder = self.gateway.tls_folder
        return (folder / "ca.crt").read_text() if folder else None

    @classmethod
    def read(cls) -> Self:
        return cls.model_validate_json(os.environ["EVALOPS_SETTINGS"])
