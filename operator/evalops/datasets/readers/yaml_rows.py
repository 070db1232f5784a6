"""YAML: a list of rows, or a row a document. Rows are built from the parser's events, so the list is streamed."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

import yaml

from evalops.datasets import limits
from evalops.datasets.readers.rows import FENCED, NOT_TEXT, Reading, RowError, Rows, has_too_many, unwrapped
from evalops.text import quote

_WORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_TYPED = (None, *(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")))
_PLAIN_TAGS = (*_TYPED, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map", "timestamp")))
_NODE_BYTES = 8  # beside its text


def read(reading: Reading) -> Rows:
    return Rows(_rows(reading))


def _rows(reading: Reading) -> Iterator[tuple[int, Any]]:
    if reading.unicode_text().read(3) == "```":
        raise RowError("line 1", FENCED)
    if has_too_many(b"\n", reading.file):
        raise ValueError(f"a YAML file may have {limits.MAX_ROWS:,} lines, and this has more; save it as JSON Lines")
    try:
        for line, value, is_item in _Builder(reading.unicode_text()).values():
            yield from ((line, row) for row in ([value] if is_item else unwrapped(value, reading.content_columns)))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        advice = "Use ordinary spaces, not tabs or no-break ones, and put quotes round text that holds a colon"
        raise RowError(f"line {mark.line + 1 if mark else 1}", f"broken YAML: {error.problem}. {advice}") from None
    except yaml.reader.ReaderError as error:
        raise ValueError(f"{NOT_TEXT} ({error.reason})") from None


class _Builder:
    def __init__(self, text: IO[str]) -> None:
        self._events = yaml.parse(text, yaml.CSafeLoader)
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0  # of the row, with its aliases expanded

    def values(self) -> Iterator[tuple[int, Any, bool]]:
        """Each item of a top-level list, or else each document, with its line."""
        in_list, total = False, 0
        for event in self._events:
            if isinstance(event, yaml.SequenceEndEvent) or (isinstance(event, yaml.SequenceStartEvent) and not in_list):
                in_list = not in_list
            elif isinstance(event, yaml.NodeEvent):
                self._size = 0
                value = self._build(event, 0)
                limits.check_expansion(total := total + self._size, _offset(event))
                if value is not None or in_list:
                    yield _line(event), value, in_list

    def _build(self, event: Any, depth: int) -> Any:
        before = self._size
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _fault(event, f"*{event.anchor} refers to no earlier anchor; if it is text, put it in quotes")
            value, size = self._anchors[event.anchor]
            self._grow(event, size)
            return value
        if depth > limits.MAX_DEPTH:
            raise _fault(event, limits.TOO_DEEP)
        if event.tag not in _PLAIN_TAGS:
            raise _fault(event, f"the tag {quote(event.tag)} is not read; remove it, or put the text in quotes")
        if isinstance(event, yaml.ScalarEvent):
            if depth == 0:
                _check_spacing(event)
            value = _scalar(event, is_field=depth == 1)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._build(item, depth + 1) for item in self._members()]
        else:
            value = self._mapping(depth + 1)
        self._grow(event, _NODE_BYTES + len(getattr(event, "value", "")))
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - before)
        return value

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for key in self._members():
            if not isinstance(key, yaml.ScalarEvent):
                raise _fault(key, "a key must be text; put quotes round a value that starts with {{")
            if key.value in own:
                raise _fault(key, f"{quote(key.value)} is set twice; keep one, or start each row with a dash")
            _check_spacing(key)
            self._grow(key, len(key.value))
            value = self._build(next(self._events), depth)
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            for parent in value if isinstance(value, list) else [value]:
                if not isinstance(parent, dict):
                    raise _fault(key, "<< merges mappings only")
                inherited = parent | inherited
        return inherited | own

    def _grow(self, event: Any, size: int) -> None:
        self._size += size
        if self._size > limits.MAX_CASE_BYTES:
            raise _fault(event, f"with its aliases written out, {limits.TOO_LARGE}")


def _scalar(event: Any, is_field: bool) -> Any:
    """Only what JSON would read as a number or a word is one, so `007`, `NA`, `no` and dates stay text."""
    text = event.value
    if event.tag not in _TYPED or (event.style and event.tag is None):
        return text
    if not _NUMBER.fullmatch(text):
        return _WORDS.get(text, text) if not is_field or text == text.lower() else text
    number = json.loads(text)
    # A whole field, such as `id: 1.10`, is not respelled.
    return text if is_field and event.tag is None and str(number) != text else number


def _check_spacing(key: Any) -> None:
    if ":\xa0" in key.value:
        raise _fault(key, "a no-break space follows a colon; replace it with an ordinary space")


def _offset(event: Any) -> int:
    return int(event.start_mark.index)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _fault(event: Any, message: str) -> RowError:
    return RowError(f"line {_line(event)}", message)
