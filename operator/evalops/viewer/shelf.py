"""Results by their row, compressed in a nameless temporary file, so that memory does not grow with their text."""

import tempfile
import weakref
from array import array
from bisect import bisect_right
from collections.abc import Iterator

import msgspec
import numpy as np
import zstandard

from evalops.analysis.table import Mask
from evalops.api.records import Result
from evalops.errors import UnavailableError
from evalops.reports.cards import searched_text
from evalops.store.evidence import decode_result

_BLOCK_BYTES = 1 << 17
_LEVEL = -5  # barely slower than copying
_BETWEEN_TEXTS = b"\xff"  # a byte that UTF-8 never uses


class _Blocks:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed with its owner
        weakref.finalize(self, self._file.close)
        self._ends = [0]
        self._compress = zstandard.ZstdCompressor(level=_LEVEL).compress
        self._decompress = zstandard.ZstdDecompressor().decompress

    def append(self, block: bytes | bytearray) -> None:
        try:
            self._ends.append(self._ends[-1] + self._file.write(self._compress(block)))
            self._file.flush()
        except OSError as error:
            raise UnavailableError(f"the run cannot be indexed: {error}; set TMPDIR to a folder with room") from None

    def __getitem__(self, number: int) -> bytes:
        start, end = self._ends[number : number + 2]
        self._file.seek(start)
        return self._decompress(self._file.read(end - start))

    def __iter__(self) -> Iterator[bytes]:
        return map(self.__getitem__, range(len(self._ends) - 1))


class Shelf:
    """Add every result, then `seal` it, and only then read. It is not thread-safe."""

    def __init__(self, size: int) -> None:
        self._blocks, self._pending = _Blocks(), bytearray()
        self._encode_into = msgspec.json.Encoder().encode_into
        self._rows = array("I")  # in the order in which they were added
        self._firsts = [0]  # of each block, as places in `_rows`
        self._places = np.zeros(size, np.uint32)
        self._texts: _Blocks | None = None  # made for the first search, since most visits have none

    def add(self, result: Result) -> None:
        self._rows.append(result.seq)
        self._encode_into(result, self._pending, -1)
        self._pending += b"\n"
        if len(self._pending) > _BLOCK_BYTES:
            self._end_block()

    def _end_block(self) -> None:
        self._blocks.append(self._pending)
        self._firsts.append(len(self._rows))
        self._pending.clear()

    def seal(self) -> None:
        self._end_block()
        self._places[np.frombuffer(self._rows, np.uint32)] = np.arange(len(self._rows), dtype=np.uint32)

    def get(self, row: int) -> Result:
        place = int(self._places[row])
        number = bisect_right(self._firsts, place) - 1
        return decode_result(self._blocks[number].split(b"\n")[place - self._firsts[number]])

    def holding(self, text: str) -> Mask:
        """The rows whose `searched_text` has it."""
        wanted, found = text.lower().encode(), np.zeros(len(self._rows), np.bool_)
        for first, block in zip(self._firsts, self._searched(), strict=False):
            if wanted in block:
                hits = [wanted in each for each in block.split(_BETWEEN_TEXTS)]
                found[first : first + len(hits)] = hits
        return found[self._places]

    def _searched(self) -> _Blocks:
        if self._texts is None:
            texts = _Blocks()
            for block in self._blocks:
                results = map(decode_result, block.split(b"\n")[:-1])
                texts.append(_BETWEEN_TEXTS.join([searched_text(result).encode() for result in results]))
            self._texts = texts
        return self._texts
