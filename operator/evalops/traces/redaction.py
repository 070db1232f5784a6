"""Takes personal data, credentials and named fields out of spans."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import msgspec
import re2

from evalops import pii
from evalops.traces.conventions import parsed
from evalops.traces.spans import Event, Span

BLANK = "[redacted]"
MAX_DEPTH = 24  # with a case's own levels, this stays under a dataset's limit
NAMED_FIELDS = (
    *("password", "passwd", "passphrase", "secret", "secret_key", "private_key", "access_key", "api_key", "token"),
    *("authorization", "cookie", "credential", "credentials"),
    *("email", "email_address", "phone", "phone_number", "mobile", "ssn", "card_number", "cvv", "cvc"),
)
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_LONG_NUMBER = 10**8
_ESCAPED = r"\\u|%[0-9A-Fa-f]{2}"
_REMEMBERED_LENGTH = 128


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


class Redactor:
    """A name matches in any spelling, and at the end of any part of a key: `api_key` covers `header.X-Api-Key.0`."""

    def __init__(self, fields: Iterable[str] = ()) -> None:
        names = [words for name in (*NAMED_FIELDS, *fields) if (words := _words(name))]
        spelled = "|".join("[-_. ]?".join(words) for words in names)
        self._names = re.compile(rf"(?:^| )(?:{'|'.join(' ?'.join(words) for words in names)})(?= \.|$)")
        # Almost all text has nothing to hide, and one pass of an automaton shows that.
        self._may_hide = re2.compile(rf"""{pii.HINT}|{_ESCAPED}|(?i:{spelled})[\\"'.:=]""".encode()).search
        # In a query string, a log line, or JSON that was cut off.
        self._assignment = re.compile(
            rf"""((?<![a-z])(?:{spelled})(?:\\{{0,7}}["'] ?[:=] ?|=|: ))(?!\\*["']?\[redacted)"""
            r"""(?:(\\{0,7}["'])(?:(?!\2).)*+|(?:Bearer |Basic )?[^\s&,;"'\\{}\[\]]++)""",
            re.IGNORECASE,
        )
        self._key = lru_cache(maxsize=4096)(self._read_key)
        self._short = lru_cache(maxsize=4096)(self._text)

    def spans(self, spans: Iterable[Span]) -> None:
        """In place."""
        given, resource = None, {}
        for span in spans:
            if span.resource is not given:
                given, resource = span.resource, self.value(span.resource)
            span.resource = resource
            span.name, span.error = self.value(span.name), self.value(span.error)
            span.attributes = self.value(span.attributes)
            span.events = [Event(self.value(event.name), self.value(event.attributes)) for event in span.events]

    def value(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if kind is str:
            return self._short(value, depth) if len(value) <= _REMEMBERED_LENGTH else self._text(value, depth)
        if kind is dict or kind is list:
            if depth > MAX_DEPTH:
                return BLANK
            if kind is list:
                return [self.value(item, depth + 1) for item in value]
            cleaned = {}
            for key, item in value.items():
                shown, is_named = self._key(key) if len(key) <= _REMEMBERED_LENGTH else self._read_key(key)
                cleaned[shown] = BLANK if is_named else self.value(item, depth + 1)
            return cleaned
        if (kind is int or (kind is float and value.is_integer())) and abs(value) >= _LONG_NUMBER:
            digits = str(int(value))
            return value if (shown := pii.redact(digits, pii.TRACED)) == digits else shown
        return value

    def _read_key(self, key: str) -> tuple[str, bool]:
        spaced = " . ".join(" ".join(_words(part)) for part in key.split("."))
        return self._prose(key), bool(self._names.search(spaced) or self._names.search(spaced.replace(" . ", " ")))

    def _text(self, text: str, depth: int) -> str:
        if not self._may_hide(text.encode()):
            return text
        if (content := parsed(text)) is not text and (cleaned := self.value(content, depth + 1)) != content:
            text = msgspec.json.encode(cleaned).decode()
        # Also for JSON, whose keys can show what a value is, or be given twice.
        return self._prose(text, is_json=content is not text and not isinstance(content, str))

    def _prose(self, text: str, is_json: bool = False) -> str:
        if "%" in text and not is_json and (plain := unquote(text)) != text and any(pii.find_pii(plain)):
            text = plain
        text = pii.redact(text, pii.TRACED)
        return text if is_json else self._assignment.sub(rf"\1\2{BLANK}", text)
