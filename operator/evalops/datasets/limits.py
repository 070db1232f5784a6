"""The limits on a dataset, as docs/datasets.md states them."""

from typing import Any

MIB = 1 << 20

MAX_CASE_BYTES = 8 * MIB
MAX_EXPORT_BYTES = 64 * MIB  # of one export request in an OTLP file, which is read whole
MAX_DEPTH = 64
MAX_ROWS = 5_000_000
MAX_ID_LENGTH = 256
MAX_COLUMNS = 1000
MAX_BYTES = 4096 * MIB
# A file may unpack to this many times its size, or to FREE_BYTES if that is more.
MAX_EXPANSION = 500
FREE_BYTES = 128 * MIB
# A workbook is not streamed.
MAX_WORKBOOK_BYTES = 256 * MIB
MAX_SHEET_CELLS = 10_000_000

TOO_LARGE = f"a case may take {MAX_CASE_BYTES // MIB} MiB, and this one is larger; shorten or split it"
TOO_DEEP = f"a case may be nested {MAX_DEPTH} levels deep, and this one is deeper; flatten it"
TOO_MANY = f"a dataset may have {MAX_ROWS:,} rows, empty ones included, and this has more; split it"
TOO_BIG = f"a dataset may take {MAX_BYTES // MIB:,} MiB unpacked, and this takes more; split it"


def room_for(packed: int) -> int:
    """How far a file of this size may expand, by compression or by references to shared values."""
    return min(max(FREE_BYTES, MAX_EXPANSION * packed), MAX_BYTES)


def check_expansion(unpacked: int, packed: int) -> None:
    if unpacked > MAX_BYTES:
        raise ValueError(TOO_BIG)
    if unpacked > room_for(packed):
        raise ValueError(
            f"it expands to over {FREE_BYTES // MIB} MiB and {MAX_EXPANSION} times its size, which is the limit; "
            "if that is meant, save it as uncompressed JSON Lines"
        )


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        members = (item.values() if isinstance(item, dict) else item for item in level)
        if not (level := [item for items in members for item in items if isinstance(item, dict | list)]):
            return False
    return True
