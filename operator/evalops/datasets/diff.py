"""What changed between two sets of cases."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, Literal, NamedTuple

from evalops.api.records import Case
from evalops.datasets.values import canonical
from evalops.store.evidence import decode_case


class Change(NamedTuple):
    kind: Literal["added", "removed", "changed"]
    case: Case
    fields: dict[str, tuple[Any, Any]] = {}  # the old and the new value of each that changed


def changes(old: Iterable[Case], new: Iterable[Case]) -> Iterator[Change]:
    """Cases are paired by id and trial. The old ones wait on disk, so memory stays flat."""
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE unpaired (key, line)")
        database.executemany("INSERT INTO unpaired VALUES (?, ?)", ((_key(case), canonical(case)) for case in old))
        database.execute("CREATE INDEX by_key ON unpaired (key)")
        for case in new:
            found = database.execute("SELECT rowid, line FROM unpaired WHERE key = ?", (_key(case),)).fetchone()
            if found is None:
                yield Change("added", case)
                continue
            database.execute("DELETE FROM unpaired WHERE rowid = ?", found[:1])
            if found[1] != canonical(case):
                yield Change("changed", case, _differences(decode_case(found[1]), case))
        for (line,) in database.execute("SELECT line FROM unpaired ORDER BY rowid"):
            yield Change("removed", decode_case(line))


def _key(case: Case) -> bytes:
    return canonical((case.id, case.trial))


def _differences(old: Case, new: Case) -> dict[str, tuple[Any, Any]]:
    names = zip(Case.__struct_encode_fields__, Case.__struct_fields__, strict=True)
    pairs = {name: (getattr(old, attribute), getattr(new, attribute)) for name, attribute in names}
    return {name: pair for name, pair in pairs.items() if canonical(pair[0]) != canonical(pair[1])}
