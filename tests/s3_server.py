"""A real S3 server: SeaweedFS, on free ports."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

import pytest

from tests.cluster.machine import HarnessError, environment, in_ci, poll

BUCKET = "evidence"
KEYS = {"AWS_ACCESS_KEY_ID": "evalops-test", "AWS_SECRET_ACCESS_KEY": "evalops-test-secret"}
_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def aws_environment(endpoint):
    """Points boto3 at this endpoint, and never at the user's own account or at an instance's metadata service."""
    isolated = {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
    fixed = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1", "NO_PROXY": "*", "no_proxy": "*"}
    return KEYS | isolated | fixed | {"AWS_ENDPOINT_URL": endpoint}


def aim_boto3(monkeypatch, endpoint):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in aws_environment(endpoint).items():
        monkeypatch.setenv(name, value)


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _takes_objects(endpoint):
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    with pytest.MonkeyPatch.context() as monkeypatch:
        aim_boto3(monkeypatch, endpoint)
        client = boto3.session.Session().client("s3", config=Config(retries={"total_max_attempts": 1}))
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=BUCKET)
            # A new server holds up its second write for about 15 s, which no test should meet.
            return [client.put_object(Bucket=BUCKET, Key=key, Body=b"ready") for key in ("first", "second")]
        except (BotoCoreError, ClientError):
            return False


def weed_command(folder, address="127.0.0.1"):
    """The command, and the port at which it will serve S3 on that address."""
    if not (weed := shutil.which("weed", path=environment()["PATH"])):
        (pytest.fail if in_ci() else pytest.skip)("SeaweedFS is not installed: run `make tools`")
    ports = dict(zip(_PORTS, _free_ports(len(_PORTS)), strict=True))
    command = [
        *(weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *("-s3", f"-s3.ip.bind={address}", "-s3.port.iceberg=0", "-volume.max=16", "-master.volumeSizeLimitMB=256"),
        *(f"-{part}.localSocket={folder}/{part}.sock" for part in ("filer", "s3")),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    return command, ports["s3.port"]


@contextmanager
def serving():
    """Gives the endpoint, once BUCKET takes objects."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("wb") as log:
        command, port = weed_command(folder)
        endpoint = f"http://127.0.0.1:{port}"
        output = Path(log.name).read_text
        with subprocess.Popen(command, cwd=folder, env=os.environ | KEYS, stdout=log, stderr=log) as server:

            def is_ready():
                if server.poll() is not None:
                    raise HarnessError(f"SeaweedFS exited {server.returncode}:\n{output()}")
                return "applying master ring update" in output() and _takes_objects(endpoint)

            try:
                poll(is_ready, "SeaweedFS to take objects", 90, output)
                yield endpoint
            finally:
                server.kill()


@pytest.fixture(scope="session")
def s3_server():
    with serving() as endpoint:
        yield endpoint


@pytest.fixture
def s3_location(s3_server, monkeypatch):
    """An empty store, as `--store` takes it. This process and its children are aimed at the server."""
    aim_boto3(monkeypatch, s3_server)
    return f"s3://{BUCKET}/{uuid4().hex}"
