"""Data files kept in the store as they are, for a Dataset's `source.digest`."""

import hashlib
import io
from typing import IO

from evalops.datasets import limits
from evalops.errors import InputError
from evalops.store.evidence import Evidence

MAX_PART_BYTES = 8 << 20  # of one request to the gateway


def upload_digest(file: IO[bytes], name: str) -> str:
    """The file's SHA-256. It is left at its start."""
    size = file.seek(0, io.SEEK_END)
    if not 0 < size <= limits.MAX_BYTES:
        raise InputError(f"{name}: {limits.TOO_BIG if size else 'the file is empty'}")
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
    file.seek(0)
    return f"sha256:{digest.hexdigest()}"


def push(evidence: Evidence, file: IO[bytes], name: str) -> str:
    digest = upload_digest(file, name)
    if not evidence.has_upload(digest):
        evidence.put_upload(digest, file)
    return digest
