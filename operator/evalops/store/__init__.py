"""Where evidence is kept: files under keys, each written once."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO, Protocol

from evalops.errors import InputError


class Store(Protocol):
    """Keys are `/`-separated. Methods block, are thread-safe, and raise UnavailableError when the store fails."""

    def put(self, key: str, content: bytes | IO[bytes]) -> bool:
        """Store it whole and durably. Returns False, and changes nothing, if the key exists."""

    def open(self, key: str) -> IO[bytes] | None:
        """A seekable file, or None if there is no such key."""

    def exists(self, key: str) -> bool: ...

    def delete(self, key: str) -> None:
        """For retention alone. A key that is not there is no error."""

    def list(self, folder: str) -> list[str]:
        """The names of the keys directly in a folder, sorted."""

    def walk(self, folder: str) -> Sequence[str]:
        """The paths of all keys under a folder, however deep, relative to it and sorted."""


def check_key(key: str) -> None:
    if any(not part or part.startswith(".") for part in key.split("/")):
        raise ValueError(f"{key!r} is not a key")


def open_store(location: str) -> Store:
    """A directory, or `s3://bucket/prefix`."""
    if location.startswith("s3://"):
        from evalops.store.s3 import S3Store

        return S3Store(location)
    if "://" in location:
        raise InputError(f"the store {location} is neither a directory nor s3://bucket/prefix")
    from evalops.store.directory import DirectoryStore

    return DirectoryStore(Path(location))
