"""JSON Lines, and JSON. Either is read under the other's name, since tools mix them up."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import IO, Any

import msgspec

from evalops.datasets import limits
from evalops.datasets.readers.rows import Reading, RowError, Rows, has_too_many, unwrapped
from evalops.text import quote

# Between rows, a comment or a Markdown code fence can only mean that it is no row. What follows a fence may be one.
_GAP = re.compile(r"\s*+(?:(?://.*|#.*|```+\w*)\s*+)*+")
_STEP = 1 << 16


def _constant(name: str) -> None:
    """Python writes NaN for a value that pandas lacks."""
    if name != "NaN":
        raise ValueError(f"{name} is not a JSON number; put it in quotes")


_DECODER = json.JSONDecoder(parse_constant=_constant)


def holds_array(text: IO[str]) -> bool:
    return _Values(text).is_array()


def read(reading: Reading) -> Rows:
    is_array = holds_array(reading.unicode_text())
    if not is_array and has_too_many(b"\n", reading.file):
        raise ValueError(limits.TOO_MANY)
    if not is_array and reading.format == "jsonl":
        return Rows(_lines(reading.unicode_text()))
    if has_too_many(b"{", reading.file):  # rows may hold objects, so only the outermost can tell
        _limit_objects(reading.unicode_text())
    if is_array:
        return Rows(_Values(reading.unicode_text()).in_array())
    values = _Values(reading.unicode_text()).in_sequence()
    first = list(islice(values, 2))
    if len(first) == 1:
        return Rows(enumerate(unwrapped(first[0][1], reading.content_columns), 1), "row")
    return Rows(chain(first, values))


def values_in(reading: Reading, limit: int) -> Iterator[tuple[int, Any]]:
    """The items of the file's array, or else its values one after another, each of at most `limit` characters."""
    too_large = f"one JSON value may take {limit // limits.MIB} MiB, and this one is larger; export it in parts"
    values = _Values(reading.unicode_text(), limit, too_large)
    return values.in_array() if values.is_array() else values.in_sequence()


def _limit_objects(text: IO[str]) -> None:
    """Counts the outermost objects by their braces, many times faster than they can be decoded."""
    import numpy

    others = bytes(set(range(256)) - set(b'"{}'))
    objects, depth, quotes, escape = 0, 0, 0, b""
    while chunk := text.read(_STEP).encode(errors="replace"):
        chunk = (escape + chunk).replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" if chunk.endswith(b"\\") else b""
        marks = numpy.frombuffer(chunk.translate(None, others), numpy.uint8)
        is_quote = marks == ord('"')
        braces = marks[~is_quote & ((quotes + is_quote.cumsum()) % 2 == 0)]
        steps = numpy.where(braces == ord("{"), 1, -1)
        objects += int((depth + steps.cumsum() == 0).sum())
        depth, quotes = depth + int(steps.sum()), quotes + int(is_quote.sum())
        if objects > limits.MAX_ROWS:
            raise ValueError(limits.TOO_MANY)


def _lines(text: IO[str]) -> Iterator[tuple[int, Any]]:
    decode = msgspec.json.Decoder().decode
    for number, line in enumerate(iter(partial(text.readline, limits.MAX_CASE_BYTES + 1), ""), 1):
        if len(line) > limits.MAX_CASE_BYTES:
            raise RowError(f"line {number}", limits.TOO_LARGE)
        try:
            row = decode(line)
        except (ValueError, msgspec.DecodeError, RecursionError):
            if number > limits.MAX_ROWS:
                raise ValueError(limits.TOO_MANY) from None
            if _GAP.fullmatch(line):
                continue
            try:  # the slower decoder reads NaN, and says more of a fault
                row = _DECODER.decode(line.removeprefix("\ufeff").rstrip().removesuffix(","))
            except (ValueError, RecursionError) as error:
                advice = "Each line must be one whole JSON object; if objects span lines, set format: json"
                raise RowError(f"line {number}", _explain(error, advice)) from None
        yield number, row


def _explain(error: Exception, advice: str) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return limits.TOO_DEEP if isinstance(error, RecursionError) else str(error)
    rest = error.doc[error.pos : error.pos + 40].partition("\n")[0]
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments; remove this one, or put it after // on a line of its own between rows"
    if rest.strip() == "," or (rest[:1] in ("]", "}") and error.doc[: error.pos].rstrip().endswith(",")):
        return "JSON allows no comma after the last item; remove it"
    fault = error.msg.removesuffix(" at").removesuffix(" starting")
    return f"this is not JSON: {fault} at {quote(rest) if rest else 'the end'}. {advice}"


class _Values:
    """Slides the standard decoder along a file, so that memory holds one row and not the whole array."""

    def __init__(self, text: IO[str], limit: int = limits.MAX_CASE_BYTES, too_large: str = limits.TOO_LARGE) -> None:
        self._text, self._limit, self._too_large = text, limit, too_large
        self._window = ""
        self._at = 0
        self._line = 1
        self._last_size = 0

    def is_array(self) -> bool:
        return self._peek() == "["

    def in_sequence(self) -> Iterator[tuple[int, Any]]:
        while self._peek():
            yield self._line, self._value()

    def in_array(self) -> Iterator[tuple[int, Any]]:
        separator = "["
        while self._peek() == separator:
            self._at += 1
            if self._peek() == "]":  # also after a last comma, which has one meaning
                break
            yield self._line, self._value()
            separator = ","
        if self._peek() != "]":
            found = quote(self._peek()) if self._peek() else "the end of the file, which may be cut off"
            raise RowError(f"line {self._line}", f"a comma or ] must follow a row, not {found}")
        self._at += 1
        if self._peek():
            raise RowError(f"line {self._line}", "something follows the array; a file holds one array of objects")

    def _move_to(self, end: int) -> None:
        self._line += self._window.count("\n", self._at, end)
        self._at = end

    def _extend(self) -> bool:
        if more := self._text.read(max(_STEP, self._last_size, len(self._window) - self._at)):
            self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)

    def _peek(self) -> str:
        while True:
            end = _GAP.match(self._window, self._at).end()  # type: ignore[union-attr]
            if end - self._at > self._limit:
                raise RowError(f"line {self._line}", "megabytes of comments or blank space begin here; remove them")
            if end + len("```") <= len(self._window) or not self._extend():  # or a comment might be cut in two
                self._move_to(end)
                return self._window[end : end + 1]

    def _value(self) -> Any:
        if len(self._window) - self._at < 1.25 * self._last_size:  # a value that is cut off must be decoded again
            self._extend()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._window, self._at)
            except json.JSONDecodeError as error:
                may_go_on = error.msg.startswith("Unterminated") or error.pos > len(self._window) - 16
                if may_go_on and len(self._window) - self._at > self._limit:
                    raise RowError(f"line {self._line}", self._too_large) from None
                if may_go_on and self._extend():
                    continue
                self._move_to(error.pos)
                raise RowError(f"line {self._line}", _explain(error, "Correct it, or export it again")) from None
            except (ValueError, RecursionError) as error:
                raise RowError(f"line {self._line}", _explain(error, "")) from None
            self._last_size = end - self._at
            self._move_to(end)
            return value
