"""Where evidence is kept: files under keys, each written once."""

from pathlib import Path
from typing import IO, Protocol


class Store(Protocol):
    """Keys are `/`-separated. Methods block, are thread-safe, and raise UnavailableError when the store fails."""

    def put(self, key: str, content: bytes | IO[bytes]) -> bool:
        """Store it whole and durably. Returns False, and changes nothing, if the key exists."""

    def open(self, key: str) -> IO[bytes] | None:
        """A seekable file, or None if there is no such key."""

    def exists(self, key: str) -> bool: ...

    def list(self, folder: str) -> list[str]:
        """The names of the keys directly in a folder, sorted."""


def open_store(location: str) -> Store:
    from evalops.store.directory import DirectoryStore

    return DirectoryStore(Path(location))
