"""Whether a case's answer has found its way into the prompt that is being tested."""

import unicodedata
from functools import lru_cache
from typing import Any

from evalops.api.records import Case

GUARDED_PURPOSES = ("golden", "holdout")
# In UTF-8, so 40 Latin letters or 14 Chinese characters. Shorter answers, such as labels, belong in prompts.
MIN_ANSWER_BYTES = 40


def is_contaminated(case: Case, purpose: str | None, prompt: str) -> bool:
    """Whether a text of a golden or holdout case's answer stands in the prompt, in any letter case and spacing."""
    if purpose not in GUARDED_PURPOSES:
        return False
    if _stands_in(case.expected, prompt):
        return True
    if not case.turns and not case.checks:
        return False
    wanted = [check.get("value") for check in case.checks if _asks_for_its_value(check)]
    return _stands_in([*wanted, *(turn.expected for turn in case.turns)], prompt)


def _asks_for_its_value(check: dict[str, Any]) -> bool:
    return check.get("type") in ("equals", "contains") and not check.get("negate") and check.get("match") != "none"


def _stands_in(answer: Any, prompt: str) -> bool:
    if not isinstance(answer, str):
        parts = answer.values() if isinstance(answer, dict) else answer if isinstance(answer, list) else ()
        return any(_stands_in(part, prompt) for part in parts)
    if len(answer) < MIN_ANSWER_BYTES and answer.isascii():
        return False
    text, words = _prepared(prompt)
    # The common miss costs a few look-ups, however long the prompt. The outer words may be joined to others there.
    if not words.issuperset(_words(answer[:100])[1:-1]):
        return False
    answer = " ".join(_words(answer))
    return len(answer.encode()) >= MIN_ANSWER_BYTES and answer in text


def _words(text: str) -> list[str]:
    return unicodedata.normalize("NFKC", text).casefold().split()


@lru_cache(maxsize=16)
def _prepared(prompt: str) -> tuple[str, frozenset[str]]:
    words = _words(prompt)
    return " ".join(words), frozenset(words)
