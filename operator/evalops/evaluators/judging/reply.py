"""Reads a judge's verdict: one JSON object, in its own words, at the end of its reply."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

from evalops.evaluators.judging.prompt import Prompt
from evalops.text import quote

MAX_REPLY = 256 << 10  # characters, reasoning in <think> apart
MAX_OBJECTS = 500

_OPENING = re.compile(r'\{\s*+"')
_CLOSING_TAG = re.compile(r"</[A-Za-z-]{1,20}-([0-9a-f]{16})>")
_CODE_POINT = re.compile(r"(?<!\\)\\++u([0-9a-fA-F]{4})")
_ESCAPE = re.compile(r"\\++[nrtbf]?")
_ASCII_NOISE = bytes(code for code in range(128) if not chr(code).isalnum())
_NOISE = re.compile(r"\W+")
_SYNONYMS = {"pass", "verdict", "result", "outcome", "grade", "decision", "choice"}


class UnusableReplyError(Exception):
    pass


@dataclass(frozen=True)
class Decision:
    """The key that holds the verdict."""

    key: str
    wanted: str
    values: dict[Any, Any]  # what the key may hold, and what each means
    words: dict[str, Any]  # how else a reply may say the same

    def meaning(self, value: Any) -> Any:
        """None for a value that is no verdict. 1 is not true."""
        if isinstance(value, str):
            return self.values.get(value.strip().casefold())
        return self.values.get(value) if isinstance(value, bool) else None

    def stated_in(self, prose: str) -> set[Any]:
        """As in `Verdict: FAIL`, but not `passed: no errors`."""
        stated = re.findall(rf"""\b(?i:{self.key}|verdict)["'*]*+\s*+[:=][\s"'*]*+(?!(?:a|[Nn]o) [a-z])(\w+)""", prose)
        return {self.words[word] for word in map(str.casefold, stated) if word in self.words}


PASSED = Decision(
    "passed",
    "true or false",
    {True: True, False: False},
    dict.fromkeys(("true", "pass", "passed", "yes"), True) | dict.fromkeys(("false", "fail", "failed", "no"), False),
)
_SIDES = {"a": "A", "b": "B", "tie": "tie"}
WINNER = Decision("winner", '"A", "B" or "tie"', _SIDES, _SIDES)


class Verdict(NamedTuple):
    decision: Any
    reason: str | None
    score: float | None
    confidence: float | None


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len({key.casefold() for key, _ in pairs}) < len(pairs):
        raise UnusableReplyError("it has a key twice")
    return dict(pairs)


def _not_a_number(constant: str) -> NoReturn:
    raise UnusableReplyError(f"it holds {constant}, which is not JSON")


_decode = json.JSONDecoder(object_pairs_hook=_members, parse_constant=_not_a_number).raw_decode


def _objects(text: str) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """The outermost JSON objects. What lies inside a broken one is passed over with it."""
    position = 0
    for _ in range(MAX_OBJECTS):
        if not (opening := _OPENING.search(text, position)):
            return
        try:
            found, position = _decode(text, opening.start())
        except json.JSONDecodeError as error:
            position = max(error.pos, opening.end())
        except (ValueError, RecursionError):
            raise UnusableReplyError("its JSON is nested too deeply, or holds a number too long to read") from None
        else:
            yield opening.start(), position, found
    raise UnusableReplyError(f"it holds more than {MAX_OBJECTS} JSON objects")


def _letters(text: str) -> str:
    """What is left of a text however it is spaced, quoted or escaped."""
    if "\\" in text:
        text = _ESCAPE.sub("", _CODE_POINT.sub(lambda escape: chr(int(escape[1], 16)), text))
    # As bytes first, since a pattern would cut a long answer into a string for each word.
    return _NOISE.sub("", text.encode(errors="ignore").translate(None, _ASCII_NOISE).decode()).casefold()


class _Sources:
    """Tells whether a verdict could have been copied from the data in the prompt."""

    def __init__(self, prompt: Prompt) -> None:
        self._data = prompt.data

    @cached_property
    def _text(self) -> str:
        return _letters(" ".join(self._data))

    def hold(self, written: str, found: dict[str, Any], key: str) -> bool:
        # Member by member too, since a copy may be reordered, or lack some.
        members = (_letters(f"{name} {found[name]}") for name in (key, "reason") if found.get(name) not in (None, ""))
        return _letters(written) in self._text or all(member in self._text for member in members)


def _share(found: dict[str, Any], key: str) -> float | None:
    if (value := found.get(key)) is None:
        return None
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise UnusableReplyError(f"its {key} must be a number from 0 to 1, not {quote(repr(value))}")
    return float(value)


def read_verdict(text: str, prompt: Prompt, decision: Decision) -> Verdict:
    if not text.strip():
        raise UnusableReplyError("it is empty")
    if len(text) > MAX_REPLY:
        raise UnusableReplyError(f"it is longer than {MAX_REPLY:,} characters")
    if prompt.seal in _CLOSING_TAG.findall(text):
        raise UnusableReplyError("it repeats the prompt")
    sources, own, prose, position, copied = _Sources(prompt), [], [], 0, False
    for start, end, found in _objects(text):
        if decision.key in found:
            prose.append(text[position:start])
            position = end
            if sources.hold(text[start:end], found, decision.key):
                copied = True
            else:
                own.append((end, found))
    if not own:
        absent = f"it has no JSON object with the key {decision.key}"
        raise UnusableReplyError("its only verdict also stands in the text that it was to judge" if copied else absent)
    if len(own) > 1:
        raise UnusableReplyError("it has more than one verdict")
    end, found = own[0]
    if text[end:].strip() not in ("", "```"):
        raise UnusableReplyError("it goes on after its verdict")
    return _verdict(found, decision.stated_in("\n".join(prose)), decision)


def _verdict(found: dict[str, Any], stated: set[Any], decision: Decision) -> Verdict:
    """`stated` is what the reply said before it."""
    if (meaning := decision.meaning(found[decision.key])) is None:
        raise UnusableReplyError(
            f"its {decision.key} must be {decision.wanted}, not {quote(repr(found[decision.key]))}"
        )
    if not isinstance(found.get("reason"), str | None):
        raise UnusableReplyError("its reason is not text")
    verdict = Verdict(meaning, found.get("reason"), _share(found, "score"), _share(found, "confidence"))
    others = {decision.words.get(str(found[key]).casefold(), meaning) for key in _SYNONYMS & found.keys()}
    opposite_score = isinstance(meaning, bool) and verdict.score == float(not meaning)
    if (stated | others) - {meaning} or opposite_score:
        raise UnusableReplyError("it contradicts itself")
    return verdict
