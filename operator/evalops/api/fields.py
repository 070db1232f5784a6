"""Field types. A template, condition or pattern is compiled as it is read, so its faults are found with a place."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field

from evalops.expressions.conditions import compile_condition
from evalops.expressions.patterns import compile_pattern
from evalops.expressions.templates import compile_tree

# The variables of each kind of expression.
CASE_NAMES = frozenset({"case", "input", "expected", "context"})
ANSWER_NAMES = CASE_NAMES | {"output", "json", "trace", "usage", "latency"}
TARGET_NAMES = frozenset({"input", "context", "messages", "turn", "conversationId"})
ROW_NAMES = frozenset({"row"})

_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_VERSION = r"[A-Za-z0-9][-A-Za-z0-9._+]{0,62}"
_DIGEST = r"sha256:[0-9a-f]{64}"
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}

NAME_PATTERN = f"^{_LABEL}$"
VERSION_PATTERN = f"^{_VERSION}$"
DIGEST_PATTERN = f"^{_DIGEST}$"
REFERENCE_PATTERN = f"^{_LABEL}(@({_DIGEST}|{_VERSION}))?$"
DURATION_PATTERN = r"^([1-9][0-9]{0,5}(ms|s|m|h|d)){1,4}$"

# What to tell someone whose value does not match.
PATTERN_ADVICE = {
    NAME_PATTERN: "a name of at most 63 lower-case letters, digits and dashes",
    VERSION_PATTERN: "a version of at most 63 letters, digits, dots and dashes",
    DIGEST_PATTERN: "sha256: followed by 64 hexadecimal digits",
    REFERENCE_PATTERN: "name, name@version or name@sha256:…, with a name of lower-case letters, digits and dashes",
    DURATION_PATTERN: "a duration in whole units above zero, such as 90s, 30m, 1h30m or 30d",
}

Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=63)]
Version = Annotated[str, Field(pattern=VERSION_PATTERN, max_length=63)]
Digest = Annotated[str, Field(pattern=DIGEST_PATTERN, max_length=71)]
Reference = Annotated[str, Field(pattern=REFERENCE_PATTERN, max_length=135)]
Duration = Annotated[str, Field(pattern=DURATION_PATTERN, max_length=32)]
Image = Annotated[str, Field(min_length=1, max_length=512)]
Subject = Annotated[str, Field(min_length=1, max_length=256)]  # a Kubernetes user, group or UID
Labels = dict[str, str]
Rate = Annotated[float, Field(ge=0, le=1)]

Risk = Literal["low", "medium", "high", "critical"]
RISKS: tuple[Risk, ...] = get_args(Risk)


def seconds(duration: str) -> float:
    return sum(int(amount) * _UNITS[unit] for amount, unit in re.findall(r"(\d+)(ms|.)", duration))


def name_of(reference: str) -> str:
    return reference.partition("@")[0]


def refers_to(reference: str, name: str, version: str | None, digest: str | None) -> bool:
    wanted_name, _, pin = reference.partition("@")
    return wanted_name == name and pin in ("", version, digest)


def compiles(compiler: Callable[..., object], *arguments: Any) -> AfterValidator:
    def check(source: Any) -> Any:
        compiler(source, *arguments)
        return source

    return AfterValidator(check)


_Source = Annotated[str, Field(min_length=1, max_length=131072)]
Regex = Annotated[_Source, compiles(compile_pattern)]
CaseCondition = Annotated[_Source, compiles(compile_condition, CASE_NAMES)]
RowTemplate = Annotated[_Source, compiles(compile_tree, ROW_NAMES)]
TargetTemplate = Annotated[_Source, compiles(compile_tree, TARGET_NAMES)]
AnswerTemplate = Annotated[_Source, compiles(compile_tree, ANSWER_NAMES)]
