"""Takes personal data, credentials and named fields out of spans."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import msgspec
import re2

from evalops import pii
from evalops.text import as_text
from evalops.traces.conventions import parsed
from evalops.traces.spans import Event, Span

BLANK = "[redacted]"
MAX_DEPTH = 24  # with a case's own levels, this stays under a dataset's limit
NAMED_FIELDS = (
    *("password", "passwd", "passphrase", "secret", "secret_key", "private_key", "access_key", "api_key", "token"),
    *("access_tokens", "refresh_tokens", "auth_tokens", "api_tokens", "authorization", "cookie", "credential"),
    *("pwd", "password_confirmation", "account_key", "subscription_key"),
    *("email", "email_address", "phone", "phone_number", "mobile", "ssn", "card_number", "cvv", "cvc"),
)
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_TO_LINE_END = "authorization|cookies?|passwords?|passwd|passphrase"  # their values have spaces in them
_BRACKETS = re.compile(r"""[\[\]{}()]|(["'])(?:\\.|(?!\1).)*+\1?""", re.DOTALL)
_LONG_NUMBER = 10**8
_ESCAPED = r"\\u|%[0-9A-Fa-f]{2}"
_REMEMBERED_LENGTH = 128


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


def _blank(hidden: str) -> str:
    """It names the kind of personal data that it hides, if any, so that a check for leaks still finds it."""
    return next((pii.TRACED.format(sighting.kind) for sighting in pii.find_pii(hidden)), BLANK)


def _spelled(words: list[str], gap: str) -> str:
    """With its plural, except that `tokens` are counts."""
    return gap.join(words) + ("" if words == ["token"] else "(?:e?s)?")


def _closed(text: str, start: int) -> int:
    """Where the bracket at `start` is closed, or the text's end."""
    depth = 0
    for mark in _BRACKETS.finditer(text, start):
        if not mark[1] and not (depth := depth + (1 if mark[0] in "[{(" else -1)):
            return mark.end()
    return len(text)


class Redactor:
    """A name matches in any spelling, and at the end of any part of a key: `api_key` covers `header.X-Api-Key.0`."""

    def __init__(self, fields: Iterable[str] = ()) -> None:
        given = (*NAMED_FIELDS, *fields)
        names = [words for name in given if (words := _words(name))]
        spelled = "|".join(_spelled(words, "[-_. ]?") for words in names)
        # A name with dots may also be a path through nested objects, of which a text shows only the last step.
        steps = [words for name in given if "." in name and (words := _words(name.rpartition(".")[2]))]
        hinted = "|".join([spelled, *(_spelled(words, "[-_. ]?") for words in steps)])
        self._follows_paths = bool(steps)
        spaced = "|".join(_spelled(words, r"(?: \. | )?") for words in names)
        self._names = re.compile(rf"(?:^| )(?:{spaced})(?= \.|$)")
        # Almost all text has nothing to hide, and one pass of an automaton shows that.
        named = rf"""(?i:{hinted})(?: ?[\\"'.:=>]| [\w:]+=)"""
        self._may_name = re2.compile(named.encode()).search
        key = f'(?i:{hinted})[^0-9A-Za-z]+"'  # of JSON, as in "user[password]"
        self._may_hide = re2.compile(f"{pii.HINT}|{_ESCAPED}|{named}|{key}".encode()).search
        # In a query string, a log line, Python's repr, or JSON that was cut off.
        self._assignment = re.compile(
            rf"""(?<![a-z])(?:(?:{_TO_LINE_END}):[ \t]*+(?!\\*+["']|[\[{{(](?!redacted))(?P<line>[^\r\n]++)"""
            rf"""|(?:{spelled})(?:\\{{0,7}}["'](?:, ?["']value["'])? ?[:=]| ?=|:|"""
            r"""["'],(?= ?["'][^"']{0,512}+["']\)))"""
            r"""[ \t]*+(?!\\*+["']?\[redacted)(?:(?P<quote>\\{0,7}["'])(?P<quoted>(?:(?!(?P=quote)).)*+)"""
            r"""|(?P<opening>[\[{(])|(?P<word>(?:Bearer |Basic |Token )?[^\s&,;"'\\{}\[\]]++)))""",
            re.IGNORECASE,
        )
        self._element = re.compile(
            rf"(<(?:[\w.:-]{{0,64}}[.:_-])?(?:{spelled})(?: [\w:]{{1,64}}=[^<>]{{0,200}}+)?>)(?!\[redacted)"
            r"(?:<!\[CDATA\[(?s:(?!\]\]>).)*+(?:\]\]>)?|(?=\s*+[^<\s])[^<]++(?=</)|[^<\s][^<\n]*+)",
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

    def value(self, value: Any, depth: int = 0, path: str = "") -> Any:
        kind = type(value)
        if kind is str:
            return (self._short if len(value) <= _REMEMBERED_LENGTH else self._text)(value, depth, path)
        if kind is dict or kind is list:
            if depth > MAX_DEPTH:
                return _blank(as_text(value))
            if kind is list:
                return [self.value(self._pair(item, path), depth + 1, path) for item in value]
            cleaned = {}
            if "value" in value and any(self._is_name(value.get(key), path) for key in ("name", "key")):
                value = value | {"value": _blank(as_text(value["value"]))}
            for key, item in value.items():
                shown, is_named = (self._key if len(key) <= _REMEMBERED_LENGTH else self._read_key)(path, key)
                below = f"{path}{key}."[-_REMEMBERED_LENGTH:] if self._follows_paths else ""
                cleaned[shown] = _blank(f"{key}: {as_text(item)}") if is_named else self.value(item, depth + 1, below)
            return cleaned
        if (kind is int or (kind is float and value.is_integer())) and abs(value) >= _LONG_NUMBER:
            digits = str(int(value))
            return value if (shown := pii.redact(digits, pii.TRACED)) == digits else shown
        return value

    def _is_name(self, name: Any, path: str) -> bool:
        return type(name) is str and len(name) <= _REMEMBERED_LENGTH and self._key(path, name)[1]

    def _pair(self, item: Any, path: str) -> Any:
        """An item of a list may be a name and its value, as headers often are."""
        is_named = type(item) is list and len(item) == 2 and self._is_name(item[0], path)
        return [item[0], _blank(as_text(item[1]))] if is_named else item

    def _read_key(self, path: str, key: str) -> tuple[str, bool]:
        spaced = " . ".join(" ".join(_words(part)) for part in (path + key).split("."))
        return self._prose(key), bool(self._names.search(spaced))

    def _text(self, text: str, depth: int, path: str) -> str:
        if not self._may_hide(text.encode()):
            return text
        if (content := parsed(text)) is not text and (cleaned := self.value(content, depth + 1, path)) != content:
            text = msgspec.json.encode(cleaned).decode()
        # Also for JSON, whose keys can show what a value is, or be given twice.
        return self._prose(text, is_json=content is not text)

    def _prose(self, text: str, is_json: bool = False) -> str:
        if "%" in text and not is_json and (plain := unquote(text)) != text and any(pii.find_pii(plain)):
            text = plain
        text = pii.redact(text, pii.TRACED)
        return text if is_json or not self._may_name(text.encode()) else self._unnamed(text)

    def _unnamed(self, text: str) -> str:
        text = self._element.sub(lambda element: element[1] + _blank(element[0]), text)
        parts, position = [], 0
        while match := self._assignment.search(text, position):
            start = match.start(match.lastgroup or 0)
            end = _closed(text, start) if match["opening"] else match.end()
            parts += [text[position:start], _blank(text[match.start() : end])]
            position = end
        return "".join(parts) + text[position:]
