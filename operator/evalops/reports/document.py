"""The page as one document that loads nothing, for the HTML report and for the viewer."""

import base64
import hashlib
import html
import re
from importlib.resources import files
from typing import NamedTuple

_PAGE = files("evalops.reports") / "page"
_STYLES = ("theme.css", "layout.css", "run.css", "charts.css", "cases.css", "queue.css")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


class Document(NamedTuple):
    content: bytes
    policy: str  # the Content-Security-Policy, under which no script or style but the page's own applies


def _modules(name: str, found: dict[str, str]) -> dict[str, str]:
    """Each after those that it imports. They are joined into one scope, so their top-level names must differ."""
    if name not in found:
        source = (_PAGE / name).read_text("utf-8")
        for imported in _IMPORT.findall(source):
            _modules(imported, found)
        found[name] = _EXPORT.sub("", _IMPORT.sub("", source))
    return found


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def document(title: str, entry: str, data: bytes | None = None) -> Document:
    """`data` is JSON for the page to show. Without any, the page may ask the server that it came from."""
    script = "\n".join(_modules(entry, {}).values())
    style = "\n".join((_PAGE / name).read_text("utf-8") for name in _STYLES)
    policy = (
        f"default-src 'none'; script-src {_allowed(script)}; style-src {_allowed(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    ) + ("; connect-src 'self'" if data is None else "")
    head = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<link rel="icon" href="data:,">
<title>{html.escape(title)}</title>
<style>{style}</style>
</head>
<body>
<noscript>{html.escape(title)}. The rest of this page needs JavaScript.</noscript>
<script type="application/json" id="data">"""
    inert = (data or b"null").replace(b"<", b"\\u003c")
    tail = f'</script>\n<script type="module">{script}</script>\n</body>\n</html>\n'
    return Document(b"".join((head.encode(), inert, tail.encode())), policy)
