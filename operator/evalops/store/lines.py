"""JSON Lines under zstd: the format of cases, work lists and results."""

import io
import tempfile
from collections.abc import Iterator
from typing import IO, Self

import zstandard

from evalops.errors import UnavailableError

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


def read_lines(file: IO[bytes], name: str = "a file") -> Iterator[bytes]:
    """Each line with its line end. It closes the file, and raises UnavailableError where it is damaged or cut off."""
    rest = b""
    with file:
        try:
            for frame in _frames(file):
                whole = (content := rest + frame).rfind(b"\n") + 1
                yield from io.BytesIO(content[:whole])
                rest = content[whole:]
            if rest:
                raise EOFError("its last line is cut off")
        except (zstandard.ZstdError, EOFError) as error:
            raise UnavailableError(f"{name} in the store is damaged ({error}); restore it from a backup") from None


def _frames(file: IO[bytes]) -> Iterator[bytes]:
    """Unpacked and checked. The library's stream reader takes a file that is cut off for one that has ended."""
    decompressor, ahead = zstandard.ZstdDecompressor(), b""
    while True:
        frame, parts = decompressor.decompressobj(), []
        while not frame.eof:
            if not (ahead := ahead or file.read(_CHUNK)):
                raise EOFError("it is cut off")
            parts.append(frame.decompress(ahead))
            ahead = frame.unused_data
        yield b"".join(parts)
        if not (ahead := ahead or file.read(_CHUNK)):
            return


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
