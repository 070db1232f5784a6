"""JSON Lines under zstd: the format of cases, work lists and results."""

import io
import tempfile
from collections.abc import Iterator
from typing import IO, Self

import zstandard

_LEVEL = 1
_CHUNK = 1 << 16


def compress(lines: bytes | bytearray) -> bytes:
    return zstandard.ZstdCompressor(level=_LEVEL, write_checksum=True).compress(lines)


def decompress(batch: bytes, limit: int) -> bytes:
    """The reverse of `compress`. Raises ValueError if it is damaged, or larger than the limit."""
    try:
        if not 0 <= zstandard.frame_content_size(batch) <= limit:
            raise ValueError(f"a batch must state its size, and hold at most {limit:,} bytes")
        return zstandard.ZstdDecompressor().decompress(batch, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from None


def unpack(frames: bytes) -> bytes:
    """Of one or more results of `compress`, end to end. Raises ValueError if one is damaged or cut off."""
    parts, decompressor, position = [], zstandard.ZstdDecompressor(), 0
    while position < len(frames):
        frame = decompressor.decompressobj()
        while not frame.eof:
            if not (chunk := frames[position : position + _CHUNK]):
                raise ValueError("it is cut off")
            try:
                parts.append(frame.decompress(chunk))
            except zstandard.ZstdError as error:
                raise ValueError(str(error)) from None
            position += len(chunk) - len(frame.unused_data)
    return b"".join(parts)


def read_lines(file: IO[bytes]) -> Iterator[bytes]:
    """Each line with its line end. It closes the file."""
    with file, zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True) as stream:
        yield from io.BufferedReader(stream, _CHUNK)


class Spool:
    """Gathers lines, compressed, in a temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(max_size=_CHUNK)  # noqa: SIM115 - closed by __exit__
        self._pending = bytearray()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def write(self, lines: bytes) -> None:
        self._pending += lines
        if len(self._pending) >= 4 * _CHUNK:
            self._flush()

    def finish(self) -> IO[bytes]:
        self._flush()
        self._file.seek(0)
        return self._file

    def _flush(self) -> None:
        self._file.write(compress(self._pending))
        self._pending.clear()
