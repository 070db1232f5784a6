"""What the chart tells the operator."""

import os
from typing import Any, Self

from pydantic import Field

from evalops.api.base import Model
from evalops.api.fields import Duration


class RunnerSettings(Model):
    image: str
    image_pull_policy: str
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


class Settings(Model):
    store: str
    gateway_url: str  # for pods
    gateway_service: str  # for the service proxy: namespace/name:port
    runner: RunnerSettings
    target: TargetSettings = Field(default_factory=TargetSettings)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    fetch: FetchSettings = Field(default_factory=FetchSettings)
    workers: WorkerSettings
    log_level: str

    @classmethod
    def read(cls) -> Self:
        return cls.model_validate_json(os.environ["EVALOPS_SETTINGS"])
