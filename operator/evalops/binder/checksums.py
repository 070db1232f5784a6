"""The list of a binder's files and their hashes, in the format of `sha256sum`."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

CHECKSUMS = "SHA256SUMS"
UNSIGNED = (
    "The binder is not signed. Its hashes do not prove who made it or when, and whoever can edit it can also rewrite "
    "them. Keep the digest somewhere else, and give it to `evalops verify --digest`."
)
_LINE = re.compile(rb"([0-9a-f]{64})  ([^\n]+)\n")


class Seal(NamedTuple):
    digest: str  # of the list, and so of every file
    files: int


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _entries(folder: Path) -> dict[str, Path]:
    """All but real folders and the list itself. No link is followed."""
    found: dict[str, Path] = {}
    for parent, folders, names in os.walk(folder):
        paths = [Path(parent, name) for name in names]
        paths += (path for name in folders if (path := Path(parent, name)).is_symlink())
        found |= {path.relative_to(folder).as_posix(): path for path in paths}
    return {name: path for name, path in sorted(found.items()) if name != CHECKSUMS}


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def seal_of(folder: Path) -> Seal:
    return Seal(f"sha256:{_hash(folder / CHECKSUMS)}", len(_entries(folder)))


def write_checksums(folder: Path) -> None:
    lines = (f"{_hash(path)}  {name}\n" for name, path in _entries(folder).items())
    (folder / CHECKSUMS).write_bytes("".join(lines).encode())


def differences(folder: Path) -> Iterator[str]:
    """Only files that are found in the folder are read, whatever paths the list names."""
    if not _is_plain_file(folder / CHECKSUMS):
        yield f"{CHECKSUMS} is missing"
        return
    present, listed = _entries(folder), set()
    with (folder / CHECKSUMS).open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not (parts := _LINE.fullmatch(line)) or (name := parts[2].decode(errors="replace")) in listed:
                yield f"{CHECKSUMS} is damaged at line {number}"
                continue
            listed.add(name)
            if name not in present:
                yield f"{name} is missing, though {CHECKSUMS} lists it"
            elif not _is_plain_file(present[name]):
                yield f"{name} is not a plain file"
            elif _hash(present[name]) != parts[1].decode():
                yield f"{name} does not match its hash in {CHECKSUMS}"
    yield from (f"{name} is not listed in {CHECKSUMS}" for name in present if name not in listed)
