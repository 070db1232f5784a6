"""A store in an S3 bucket, with the usual AWS credentials and endpoint settings."""

import io
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO, Any
from uuid import uuid4

import boto3
import urllib3
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.exceptions import BotoCoreError, ClientError
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_random_exponential

from evalops.errors import InputError, UnavailableError
from evalops.store import check_key

_IN_MEMORY = 1 << 20
_CONFIG = Config(
    connect_timeout=5,
    read_timeout=30,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=32,
    tcp_keepalive=True,
    # By default boto3 sends checksums in a trailer, which many S3-compatible servers refuse or store as content.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


def _status(error: BaseException) -> int | None:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode") if isinstance(error, ClientError) else None


def signed_headers(url: str, headers: dict[str, str], region: str, keys: tuple[str, str, str | None]) -> dict[str, str]:
    """For a GET of an escaped URL, with these keys alone: the key's ID, the secret key and a session's token."""
    request = AWSRequest("GET", url, headers)
    S3SigV4Auth(Credentials(*keys), "s3", region).add_auth(request)
    return dict(request.headers.items())


class S3Store:
    def __init__(self, location: str) -> None:
        self._location = location
        self._bucket, _, prefix = location.removeprefix("s3://").partition("/")
        if not self._bucket:
            raise InputError(f"the store {location} names no bucket; write s3://bucket or s3://bucket/prefix")
        self._prefix = "".join(f"{part}/" for part in prefix.split("/") if part)
        try:
            self._client = boto3.session.Session().client("s3", config=_CONFIG)
        except (BotoCoreError, ValueError) as error:
            raise self._unavailable(error) from error

    def _unavailable(self, error: Exception) -> UnavailableError:
        return UnavailableError(f"the store at {self._location} cannot be used: {error}")

    @contextmanager
    def _access(self, key: str) -> Iterator[dict[str, str]]:
        check_key(key)
        try:
            yield {"Bucket": self._bucket, "Key": self._prefix + key}
        except (BotoCoreError, ClientError, urllib3.exceptions.HTTPError, OSError) as error:
            raise self._unavailable(error) from error

    def put(self, key: str, content: bytes | IO[bytes]) -> bool:
        with self._access(key) as place, ExitStack() as files:
            body = io.BytesIO(content) if isinstance(content, bytes) else content
            if not body.seekable() or body.tell():  # each attempt sends a file from its start
                rest = files.enter_context(tempfile.SpooledTemporaryFile(_IN_MEMORY))
                shutil.copyfileobj(body, rest)
                body = rest
            writer = uuid4().hex
            try:
                self._put_new(place, body, writer)
            except ClientError as error:
                if _status(error) != 412:
                    raise
                # If the reply to a success was lost, boto3 has tried again and met our own object.
                return bool(self._client.head_object(**place)["Metadata"].get("writer") == writer)
            return True

    @retry(  # 409 is for a put that overlaps another, and boto3 does not retry it
        retry=retry_if_exception(lambda error: _status(error) == 409),
        stop=stop_after_attempt(6),
        wait=wait_random_exponential(0.1),
        reraise=True,
    )
    def _put_new(self, place: dict[str, Any], body: IO[bytes], writer: str) -> None:
        body.seek(0)
        self._client.put_object(**place, Body=body, IfNoneMatch="*", Metadata={"writer": writer})

    def open(self, key: str) -> IO[bytes] | None:
        with self._access(key) as place, ExitStack() as on_failure:
            try:
                body = self._client.get_object(**place)["Body"]
            except self._client.exceptions.NoSuchKey:
                return None
            on_failure.callback(body.close)
            file = on_failure.enter_context(tempfile.SpooledTemporaryFile(_IN_MEMORY))
            shutil.copyfileobj(body, file)
            file.seek(0)
            on_failure.pop_all()
            return file

    def exists(self, key: str) -> bool:
        # Not HEAD, whose 404 is the same for a missing key and a missing bucket.
        with self._access(key) as place:
            first = self._client.list_objects_v2(Bucket=self._bucket, Prefix=place["Key"], Delimiter="/", MaxKeys=1)
            return any(item["Key"] == place["Key"] for item in first.get("Contents", ()))

    def delete(self, key: str) -> None:
        with self._access(key) as place:
            self._client.delete_object(**place)

    def walk(self, folder: str) -> Sequence[str]:
        return [name for name in self._names(folder) if not name.endswith("/")]  # consoles mark folders so

    def _names(self, folder: str, **options: str) -> Sequence[str]:
        with self._access(folder) as place:
            prefix = place["Key"] + "/"
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=prefix, **options
            )
            names = (item["Key"].removeprefix(prefix) for page in pages for item in page.get("Contents", ()))
            return sorted(name for name in names if name and not name.startswith("."))

    def list(self, folder: str) -> list[str]:
        return [*self._names(folder, Delimiter="/")]
