"""Text and tallies of a fixed size, so that no run can swell a status."""

import json
from typing import Any

from evalops.text import shorten

_GO_ESCAPES = "<>&"  # the API server writes each of these as six bytes


def stored_size(value: Any) -> int:
    """The bytes that it takes as JSON, under the widest escaping."""
    text = json.dumps(value, separators=(",", ":"))
    return len(text) + 5 * sum(map(text.count, _GO_ESCAPES))


def clip(text: str, size: int) -> str:
    """Text cut to about this many stored bytes."""
    text = shorten(text, size)
    while (excess := stored_size(text) - size - 8) > 0:
        text = shorten(text, len(text) - 1 - excess // 12)
    return text


class Tallies:
    """Whole-number counters for the names that sort first. Which are kept does not depend on the order of arrival."""

    def __init__(self, names: int, counters: int) -> None:
        self._names = names
        self._counters = counters
        self._kept: dict[str, list[int]] = {}
        self._last: str | None = None

    def __getitem__(self, name: str) -> list[int]:
        if (tally := self._kept.get(name)) is None:
            tally = [0] * self._counters
            if self._last is None or name < self._last:
                self._kept[name] = tally
                if len(self._kept) > 2 * self._names:
                    self._kept = dict(self.items())
                    self._last = max(self._kept)
        return tally

    def items(self) -> list[tuple[str, list[int]]]:
        return sorted(self._kept.items())[: self._names]
