"""The encoding of a CSV file, which Excel saves in the code page of the machine that it runs on."""

from typing import IO

import chardet

from evalops.datasets.limits import MAX_CASE_BYTES

_SAMPLE = 1 << 16
_CANDIDATES = (
    *("utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252"),
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "cp932", "cp949", "big5hkscs", "mac-roman"),
)


def encoding_of(file: IO[bytes]) -> str:
    sample = _telling_lines(file)
    found = (
        chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=_CANDIDATES, compat_names=False)["encoding"]
        or "utf-8"
    )
    # Code pages are easily mistaken for each other, so a guess at a rarer one is offered, not taken.
    if found.startswith(("utf", "gb18030")):
        return found
    if sample.decode(found, "replace") == sample.decode("cp1252", "replace"):
        return "cp1252"
    raise ValueError(f"its encoding may be {found}; save it as CSV UTF-8, or set the Dataset's encoding: {found}")


def _telling_lines(file: IO[bytes]) -> bytes:
    """Those that are not plain ASCII, from anywhere in the file. The rest would drown them."""
    sample = bytearray()
    file.seek(0)
    while len(sample) < _SAMPLE and (lines := file.read(_SAMPLE) + file.readline(MAX_CASE_BYTES)):
        if not lines.isascii():
            sample += b"".join(line for line in lines.splitlines(keepends=True) if not line.isascii())
    return bytes(sample)
