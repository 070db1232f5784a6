"""A row's values as case fields. Each reader raises ValueError with what the field takes."""

import math
import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_args

import msgspec
from msgspec.structs import asdict, replace
from pydantic import ValidationError

from evalops.api.checks import Check
from evalops.api.fields import RISKS
from evalops.api.problems import problems_in
from evalops.api.records import CaseState, Trace, Turn, Usage
from evalops.datasets.limits import MAX_ID_LENGTH
from evalops.text import quote
from evalops.transcripts import read_trace, read_usage

STATES: tuple[CaseState, ...] = get_args(CaseState)
canonical = msgspec.json.Encoder(order="deterministic").encode
_TAG_SEPARATOR = re.compile("[,;，；\n]")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else canonical(value).decode()


def _name(value: Any) -> str | None:
    if type(value) is str:
        return unicodedata.normalize("NFC", value.strip()) or None
    if isinstance(value, dict | list):
        raise ValueError(f"this must be text or a number, not {quote(value)}")
    return _text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _id(value: Any) -> str | None:
    name = _name(value)
    if name and len(name) > MAX_ID_LENGTH:
        raise ValueError(f"an id may have {MAX_ID_LENGTH} characters, and {quote(name)} has {len(name):,}")
    return name


def _decoded(value: Any) -> Any:
    """A field that is never text may come as JSON text, which is all that a cell can hold."""
    if not isinstance(value, str):
        return value
    try:
        return msgspec.json.decode(value)
    except msgspec.DecodeError as error:
        raise ValueError(f"{quote(value)} is not JSON: {error}") from None


def _decoded_if_json(value: Any, opening: str) -> Any:
    try:
        return _decoded(value) if isinstance(value, str) and value.lstrip().startswith(opening) else value
    except ValueError:
        return value


def _context(value: Any) -> dict[str, Any]:
    value = _decoded_if_json(value, "{")
    if isinstance(value, dict):
        return value
    return {"documents": value} if isinstance(value, list) else {"text": value}


def _metadata(value: Any) -> dict[str, Any]:
    value = _decoded_if_json(value, "{")
    return value if isinstance(value, dict) else {"metadata": value}


def _tags(value: Any) -> list[str]:
    if isinstance(value, str):
        if value.lstrip().startswith("["):
            value = _decoded(value if '"' in value else value.replace("'", '"'))  # pandas writes ['a', 'b']
        else:
            value = _TAG_SEPARATOR.split(value)
    names = (_name(tag) for tag in (value if isinstance(value, list) else [value]) if tag is not None)
    return list(dict.fromkeys(filter(None, names)))


def plain_word(text: str) -> str:
    """`High.` is `high`."""
    word = unicodedata.normalize("NFKC", text).strip().lower()
    return word.rstrip(".。") or word


def _choice(value: Any, choices: tuple[str, ...]) -> str | None:
    word = value
    if isinstance(value, str) and value not in choices:
        word = plain_word(value)
    if word in choices or word == "":
        return word or None
    raise ValueError(f"{quote(value)} is not one of {', '.join(choices)}")


def _turns(value: Any) -> list[Turn]:
    turns = _decoded(value)
    for turn in turns if isinstance(turns, list) else [None]:
        is_turn = isinstance(turn, dict) and turn.get("input") is not None and turn.keys() <= {"input", "expected"}
        if not is_turn and not isinstance(turn, str):
            raise ValueError(f"turns are a list of {{input, expected}}, not {quote(turn or turns)}")
    return [Turn(turn) if isinstance(turn, str) else Turn(**turn) for turn in turns]


def _checks(value: Any) -> list[dict[str, Any]]:
    checks = _decoded(value)
    if not isinstance(checks, list) or not all(isinstance(check, dict) for check in checks):
        raise ValueError(f"checks are a list of {{type, value}}, not {quote(checks)}")
    for check in checks:
        _validate_check(canonical({**check, "value": None}))
    return checks


@lru_cache(maxsize=256)
def _validate_check(shape: bytes) -> None:
    """Checks mostly differ in their values alone, and validation is slow."""
    try:
        Check.model_validate(msgspec.json.decode(shape))
    except ValidationError as error:
        raise ValueError(problems_in(error, Check)[0]) from None


def _trace(value: Any) -> Trace:
    return read_trace(_decoded(value))


def with_member(trace: Trace | None, member: str, value: Any) -> Trace:
    """Tool calls that were not given follow from new messages, as they do in a whole trace."""
    if member not in ("reasoning", "finishReason"):
        value = _decoded_if_json(value, "{") if member in ("state", "initialState") else _decoded(value)
    part = read_trace({member: value})
    if trace is None:
        return part
    changes = {name: given for name, given in asdict(part).items() if given is not None}
    if member == "messages" and trace.tool_calls is not None and trace.messages is None:
        changes.pop("tool_calls", None)
    return replace(trace, **changes)


def _usage(value: Any) -> Usage:
    return read_usage(_decoded(value))


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (ValueError, TypeError, OverflowError):
        return math.nan


def _latency(value: Any) -> float:
    if not 0 <= (seconds := _number(value)) < math.inf:
        raise ValueError(f"this must be a number of seconds, such as 1.5, not {quote(value)}")
    return seconds


def _trial(value: Any) -> int:
    if not (number := _number(value)).is_integer() or not 0 <= number < 2**31:
        raise ValueError(f"this must be a whole number from 0 up, not {quote(value)}")
    return int(number)


# By the field's name in Case. None takes the value as it is.
READERS: dict[str, Callable[[Any], Any] | None] = {
    "id": _id,
    "input": None,
    "expected": None,
    "context": _context,
    "tags": _tags,
    "scenario": _name,
    "risk": lambda value: _choice(value, RISKS),
    "state": lambda value: _choice(value, STATES),
    "turns": _turns,
    "checks": _checks,
    "metadata": _metadata,
    "output": _text,
    "trace": _trace,
    "usage": _usage,
    "latency": _latency,
    "trial": _trial,
    "label": None,
    "baseline_output": _text,
}
