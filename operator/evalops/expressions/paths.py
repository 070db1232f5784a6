"""Templates of a URL's path. What they insert stays text, and no result climbs out of the URL that it is added to."""

import re
from collections.abc import Callable
from urllib.parse import quote as escape
from urllib.parse import unquote

from evalops.expressions import ExpressionError, Scope
from evalops.expressions.templates import compile_text
from evalops.text import quote

MAX_ESCAPINGS = 4
_EXPRESSION = re.compile(r"(\{\{.*?\}\})", re.DOTALL)
_ELSEWHERE = re.compile(r"[A-Za-z][-+.\w]*://|//")
# Some servers take a backslash for a slash, and drop what follows a semicolon or a NUL.
_PARENT = re.compile(r"[/\\]\s*\.\.\s*(?:[/\\;?#\0]|$)")


def compile_path(source: str, names: frozenset[str]) -> Callable[[Scope], str]:
    """The result is escaped, is empty or starts with a slash, and may have a query."""
    if _ELSEWHERE.match(source):
        raise ExpressionError(f"{quote(source)} is a URL; give only what follows the Provider's url, such as /chat")
    pieces = _EXPRESSION.split(source if source.startswith(("/", "?")) or not source else f"/{source}")
    if any(mark in piece for piece in pieces[::2] for mark in ("{{", "{%", "#")):
        raise ExpressionError(f"bad path {quote(source)}: it can hold text and whole {{{{ expressions }}}}, and no #")
    first, *literals = (escape(piece, safe="/?&=%:@!$'()*+,;") for piece in pieces[::2])
    values = [compile_text(piece, names) for piece in pieces[1::2]]
    fixed = _confined("x".join((first, *literals)))
    if not values:
        return lambda _scope: fixed

    def render(scope: Scope) -> str:
        rest = (escape(value(scope), safe="") + literal for value, literal in zip(values, literals, strict=True))
        return _confined(first + "".join(rest))

    return render


def _confined(path: str) -> str:
    """Each proxy on the way may unescape it once before it resolves `..`."""
    seen = path.partition("?")[0]
    for _ in range(MAX_ESCAPINGS):
        seen = unquote(seen)
    if _PARENT.search(seen) or unquote(seen) != seen:
        raise ExpressionError(f"the path {quote(path)} could leave the Provider's url; send such text in the body")
    return path
