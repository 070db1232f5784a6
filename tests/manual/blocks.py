"""The manual's pages, and the code blocks in them."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from tests.project import ROOT

_PATTERNS = ("*.md", "docs/**/*.md", "examples/**/*.md", "runner_image/*.md", "charts/**/*.md")
PAGES = sorted(str(page.relative_to(ROOT)) for pattern in _PATTERNS for page in ROOT.glob(pattern))


@dataclass
class Block:
    line: int
    language: str
    text: str
    file: str | None  # what the paragraph before it says to save it as


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(markdown):
    found, paragraph = [], ""
    for token in MarkdownIt().parse(markdown):
        if token.type in ("fence", "code_block"):
            saved = re.search(r"[Ss]ave\s+(?:it|this|these)\s+as\s+`([^`]+)`", paragraph)
            found.append(Block(token.map[0] + 1, token.info.strip(), token.content, saved and saved[1]))
            paragraph = ""
        elif token.type == "inline":
            paragraph = token.content
    return found


def first(page, language):
    return next(block.text for block in blocks(text_of(page)) if block.language == language)
