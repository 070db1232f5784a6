"""Users' regular expressions, in RE2, whose time is linear in the text."""

from collections import deque
from functools import lru_cache

import re2

from evalops.expressions import ExpressionError
from evalops.text import quote


class Pattern:
    """Matches UTF-8 bytes, which spares RE2's wrapper from converting offsets."""

    def __init__(self, source: str, ignore_case: bool = False) -> None:
        options = re2.Options()
        options.log_errors = False
        options.case_sensitive = not ignore_case
        try:
            self._compiled = re2.compile(source.encode(), options)
        except re2.error as error:
            cause = error.args[0].decode(errors="replace")
            raise ExpressionError(
                f"bad pattern {quote(source)}: {cause} (patterns use RE2, which has no look-around or back-references)"
            ) from None

    def end_of_match(self, text: bytes, start: int = 0) -> int | None:
        match = self._compiled.search(text, start)
        return match.end() if match else None

    def extract(self, text: str) -> str | None:
        """The last match's first group, or all of that match if the pattern has no group."""
        last = deque((match for match in self._compiled.finditer(text.encode()) if match.group()), maxlen=1)
        found = last[0].group(min(self._compiled.groups, 1)) if last else None
        return None if found is None else found.decode(errors="replace")


compile_pattern = lru_cache(maxsize=512)(Pattern)
