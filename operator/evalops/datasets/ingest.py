"""A Dataset's rows, streamed into the store as cases."""

import hashlib
import io
from collections.abc import Callable, Iterable
from typing import IO

import msgspec

from evalops.api.base import digest_of
from evalops.api.dataset import DatasetSpec, DatasetStatus
from evalops.api.records import Case
from evalops.datasets import limits
from evalops.datasets.counts import Tally
from evalops.datasets.holdouts import seal, withholds
from evalops.datasets.ids import Ids
from evalops.datasets.mapping import Mapping, content_columns
from evalops.datasets.readers import format_of, read_rows
from evalops.datasets.readers.rows import NOT_TEXT, RowError, Rows
from evalops.datasets.values import canonical
from evalops.store.evidence import Evidence
from evalops.store.lines import Spool
from evalops.text import plural, quote

__all__ = ["contents", "format_of", "ingest", "ingest_cases", "scan"]

_BLOCK = 1 << 16


def ingest(spec: DatasetSpec, evidence: Evidence, file: IO[bytes] | None = None, name: str = "") -> DatasetStatus:
    """Stores the cases under their digest, or raises InputError and stores nothing.

    `file` is seekable, or None for inline rows. `name` is what messages call it, and gives the default format.
    """
    if spec.source.traces:  # its cases are taken by each run
        return DatasetStatus(digest=digest_of(spec.source.dump()))
    with Spool() as spool:
        status = scan(spec, file, name, spool.write)
        if withholds(evidence, spec.purpose):  # before there is anything to read
            seal(evidence, str(status.digest))
        evidence.put_cases(str(status.digest), spool.finish())
    return status


def ingest_cases(cases: Iterable[Case], evidence: Evidence) -> str | None:
    """Stores cases that need no mapping. Returns their digest, or None if there are none. Too many are a ValueError."""
    digest, count, size = hashlib.sha256(), 0, 0
    with Spool() as spool:
        for count, case in enumerate(cases, 1):
            digest.update(line := canonical(case) + b"\n")
            spool.write(line)
            if count > limits.MAX_ROWS or (size := size + len(line)) > limits.MAX_BYTES:
                raise ValueError(limits.TOO_MANY if count > limits.MAX_ROWS else limits.TOO_BIG)
        if not count:
            return None
        evidence.put_cases(f"sha256:{digest.hexdigest()}", spool.finish())
    return f"sha256:{digest.hexdigest()}"


def scan(spec: DatasetSpec, file: IO[bytes] | None, name: str, write: Callable[[bytes], object]) -> DatasetStatus:
    """Gives `write` the cases' canonical lines, several at a time."""
    size = file.seek(0, io.SEEK_END) if file and file.seekable() else 0
    digest, written = hashlib.sha256(), 0

    def keep(lines: bytes) -> None:
        nonlocal written
        written += len(lines)
        limits.check_expansion(written, size)
        digest.update(lines)
        write(lines)

    with read_rows(spec, file, name or ("the file" if file else "source.inline"), content_columns(spec.fields)) as rows:
        tally = _convert(rows, Mapping(spec.fields, rows.cells), keep)
    return DatasetStatus(
        digest=f"sha256:{digest.hexdigest()}", cases=tally.cases, counts=tally.counts(), encoding=rows.encoding
    )


def _convert(rows: Rows, mapping: Mapping, keep: Callable[[bytes], None]) -> Tally:
    ids, tally, block, count = Ids(), Tally(), bytearray(), 0
    for count, (number, row) in enumerate(rows.numbered, 1):
        try:
            if type(row) is not dict:
                raise ValueError(f'a row is an object such as {{"input": "…"}}, not {quote(row)}')
            case = mapping.case(row)
            if ids.admit(case):
                tally.add(case)
            line = canonical(case)
            if len(line) > 2 * limits.MAX_DEPTH:
                _check_size(line, case)
        except (ValueError, RecursionError) as error:
            raise RowError(f"{rows.unit} {number}", _explain(error)) from None
        block += line
        block += b"\n"
        if len(block) > _BLOCK:
            keep(bytes(block))
            block.clear()
        if count > limits.MAX_ROWS:
            raise ValueError(limits.TOO_MANY)
    if not count:
        raise ValueError("it holds no cases; add a row" + (" under the header" if rows.cells else ""))
    mapping.check_columns()
    keep(bytes(block))
    return tally


def _check_size(line: bytes, case: Case) -> None:
    if len(line) > limits.MAX_CASE_BYTES:
        raise ValueError(limits.TOO_LARGE)
    if line.count(b"[") + line.count(b"{") > limits.MAX_DEPTH and limits.is_too_deep(msgspec.to_builtins(case)):
        raise ValueError(limits.TOO_DEEP)


def _explain(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return NOT_TEXT
    return limits.TOO_DEEP if isinstance(error, RecursionError) else str(error)


def contents(status: DatasetStatus) -> str:
    return "a window of traces" if status.cases is None else plural(status.cases, "case")
