"""A Dataset's rows, streamed into the store as cases."""

import hashlib
from collections.abc import Iterator
from typing import IO, Any

import msgspec

from evalops.api.dataset import DatasetSpec, DatasetStatus
from evalops.api.records import Case
from evalops.datasets import limits
from evalops.datasets.ids import Ids
from evalops.datasets.mapping import Mapping
from evalops.datasets.values import canonical
from evalops.errors import InputError
from evalops.store.evidence import Evidence
from evalops.store.lines import Spool


def _rows(spec: DatasetSpec, file: IO[bytes] | None, name: str) -> Iterator[tuple[int, Any]]:
    if file is None:
        yield from enumerate(spec.source.inline or (), 1)
        return
    number = 0
    try:
        if (spec.format or name.rpartition(".")[2]) == "json":
            yield from enumerate(msgspec.json.decode(file.read(), type=list), 1)
            return
        for number, line in enumerate(file, 1):
            if not line.isspace():
                yield number, msgspec.json.decode(line)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{name}, line {number}: {error}") from None


def ingest(spec: DatasetSpec, evidence: Evidence, file: IO[bytes] | None = None, name: str = "") -> DatasetStatus:
    mapping, ids, digest, cases = Mapping(spec.fields, False), Ids(), hashlib.sha256(), 0
    name = name or "source.inline"
    with Spool() as spool:
        for number, row in _rows(spec, file, name):
            try:
                if not isinstance(row, dict):
                    raise ValueError("a row must be an object")
                case = mapping.case(row)
                cases += ids.admit(case)
                line = canonical(case) + b"\n"
                if len(line) > limits.MAX_CASE_BYTES:
                    raise ValueError(limits.TOO_LARGE)
            except ValueError as error:
                raise InputError(f"{name}, line {number}: {error}") from None
            digest.update(line)
            spool.write(line)
        if not cases:
            raise InputError(f"{name} holds no cases")
        try:
            mapping.check_columns()
        except ValueError as error:
            raise InputError(f"{name}: {error}") from None
        status = DatasetStatus(digest=f"sha256:{digest.hexdigest()}", cases=cases)
        evidence.put_cases(f"sha256:{digest.hexdigest()}", spool.finish())
    return status


def first_case(evidence: Evidence, digest: str) -> Case:
    return next(evidence.cases(digest))
