"""gzip and zstd, known by their first bytes."""

import io
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import zstandard

from evalops.datasets import limits
from evalops.datasets.readers.rows import head_of

# zstd can expand 32,768-fold, so this bounds one step's output at 32 MiB.
_STEP = 1024
_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[], Any]] = {
    (b"\x1f\x8b",): partial(zlib.decompressobj, wbits=zlib.MAX_WBITS | 16),
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): lambda: zstandard.ZstdDecompressor().decompressobj(),
}


@contextmanager
def unpacked(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """The file itself, or a temporary one. Unpacking first finds a bomb or a cut-off file before any row is read."""
    if file.seek(0, io.SEEK_END) > limits.MAX_BYTES:
        raise ValueError(limits.TOO_BIG)
    head = head_of(file, 4)
    start = next((start for magic, start in _DECOMPRESSORS.items() if head.startswith(magic)), None)
    if start is None:
        yield file
        return
    with tempfile.TemporaryFile() as plain:
        try:
            _unpack(file, plain, start)
        except (zlib.error, zstandard.ZstdError) as error:
            raise ValueError(f"the compressed file is damaged ({error}); copy or compress it again") from None
        yield plain


def _unpack(file: IO[bytes], plain: IO[bytes], start: Callable[[], Any]) -> None:
    """Not zstandard's stream reader, which ends without an error where a file is cut off."""
    frame, read, written = start(), 0, 0
    for packed in iter(partial(file.read, _STEP), b""):
        read += len(packed)
        while packed:
            frame = start() if frame.eof else frame
            written += plain.write(frame.decompress(packed))
            limits.check_expansion(written, read)
            packed = frame.unused_data if frame.eof else b""
    if not frame.eof:
        raise ValueError("the compressed file is cut off; copy or compress it again")
