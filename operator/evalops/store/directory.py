"""A store in a directory: on a laptop, or on the operator's volume."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from uuid import uuid4

from evalops.errors import UnavailableError
from evalops.store import check_key


class DirectoryStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    @contextmanager
    def _access(self, key: str) -> Iterator[Path]:
        check_key(key)
        try:
            yield self._root / key
        except OSError as error:
            raise UnavailableError(f"the store at {self._root} cannot be used: {error.strerror}") from error

    def put(self, key: str, content: bytes | IO[bytes]) -> bool:
        with self._access(key) as path:
            _make_folder(path.parent)
            draft = path.with_name(f".{uuid4().hex}")
            try:
                with draft.open("xb") as file:
                    if isinstance(content, bytes):
                        file.write(content)
                    else:
                        shutil.copyfileobj(content, file)
                    file.flush()
                    os.fsync(file.fileno())
                path.hardlink_to(draft)  # unlike a rename, it never replaces
            except FileExistsError:
                return False
            finally:
                draft.unlink(missing_ok=True)
            _sync(path.parent)
            return True

    def open(self, key: str) -> IO[bytes] | None:
        with self._access(key) as path:
            try:
                return path.open("rb")
            except FileNotFoundError:
                return None

    def exists(self, key: str) -> bool:
        with self._access(key) as path:
            return path.is_file()

    def delete(self, key: str) -> None:
        with self._access(key) as path:
            path.unlink(missing_ok=True)
            # Emptied folders go too, but not the top two levels, which other writers share.
            with suppress(OSError):
                for folder in path.parents[: max(key.count("/") - 2, 0)]:
                    folder.rmdir()

    def list(self, folder: str) -> list[str]:
        with self._access(folder) as path:
            files = os.scandir(path) if path.is_dir() else ()
            return sorted(file.name for file in files if file.is_file() and not file.name.startswith("."))

    def walk(self, folder: str) -> Sequence[str]:
        with self._access(folder) as path:
            names = self.list(folder)
            for child in path.iterdir() if path.is_dir() else ():  # rglob would pass over a folder that it cannot read
                if child.is_dir() and not child.name.startswith("."):
                    names += (f"{child.name}/{name}" for name in self.walk(f"{folder}/{child.name}"))
            return sorted(names)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
