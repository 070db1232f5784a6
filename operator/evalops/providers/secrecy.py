"""Keeps credentials out of results. Servers echo keys in errors, and an agent can be talked into telling its own."""

from collections.abc import Iterable

import msgspec

from evalops.text import REDACTED


class Redactor:
    def __init__(self, credentials: Iterable[str]) -> None:
        self._keys: set[str] = set()
        self.add(credentials)

    def add(self, credentials: Iterable[str]) -> None:
        self._keys.update(credential.strip() for credential in credentials)
        keys = sorted(self._keys, key=len, reverse=True)
        self._in_errors = _spellings(key for key in keys if len(key) >= 4)
        # Local servers take placeholders such as `ollama` or `anything`, which in an answer are ordinary words.
        self._in_answers = _spellings(key for key in keys if len(key) >= (16 if key.isalpha() else 8))

    def answer(self, text: bytes) -> bytes:
        return _without(self._in_answers, text) if self._in_answers else text

    def error(self, text: bytes) -> bytes:
        return _without(self._in_errors, text)


def _spellings(keys: Iterable[str]) -> list[bytes]:
    spellings: list[bytes] = []
    for key in keys:
        in_json = msgspec.json.encode(key)[1:-1]
        spellings += dict.fromkeys((in_json, in_json.replace(b"/", rb"\/"), key.encode()))
    return spellings


def _without(keys: list[bytes], text: bytes) -> bytes:
    for key in keys:
        text = text.replace(key, REDACTED.encode())
    return text
