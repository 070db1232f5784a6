"""The limits on a dataset, as docs/datasets.md states them."""

from typing import Any

MIB = 1 << 20

MAX_CASE_BYTES = 8 * MIB
MAX_DEPTH = 64
MAX_ROWS = 5_000_000
MAX_ID_LENGTH = 256
MAX_INLINE_BYTES = 128 << 10
# These formats are parsed whole, not streamed.
MAX_JSON_BYTES = 128 * MIB

TOO_LARGE = f"a case may take {MAX_CASE_BYTES // MIB} MiB, and this one is larger; shorten or split it"
TOO_DEEP = f"a case may be nested {MAX_DEPTH} levels deep, and this one is deeper; flatten it"


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        members = (item.values() if isinstance(item, dict) else item for item in level)
        if not (level := [item for items in members for item in items if isinstance(item, dict | list)]):
            return False
    return True
