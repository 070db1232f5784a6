"""Values as text, for prompts, comparisons and messages."""

import re
from typing import Any

import msgspec

REDACTED = "[credential]"  # stands for a credential that came back in a reply
_FENCE = re.compile(r"^[ \t]*```[^\n`]*\n(.*?)(?:```[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def shorten(text: str, limit: int = 200) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quote(value: Any, limit: int = 80) -> str:
    """A value on one short line, for a message."""
    return repr(shorten(value, limit)) if isinstance(value, str) else shorten(as_text(value), limit)


def unfence(text: str) -> str:
    """The body of the first Markdown code fence, or all of the text if it has none."""
    fence = _FENCE.search(text)
    return fence[1] if fence else text


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """On one line, with nothing in it that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)
