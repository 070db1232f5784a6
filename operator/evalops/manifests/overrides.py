"""`--set` and `--label`: changes to each EvalRun as it is read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from evalops.api.problems import Path
from evalops.api.run import EvalRun
from evalops.errors import InputError
from evalops.yaml_text import documents


@dataclass(frozen=True)
class Override:
    path: Path
    text: str


def parse_overrides(settings: Sequence[str] = (), labels: Sequence[str] = ()) -> list[Override]:
    overrides = []
    for setting in settings:
        name, text = _split(setting, "--set takes path=value, such as components.gitSha=3f2a9c1")
        steps = re.findall(r"\[(\d+)\]|((?:\\\.|[^.\[])+)", name)
        path = tuple(int(index) if index else key.replace("\\.", ".") for index, key in steps)
        overrides.append(Override(path if path[:1] in (("spec",), ("metadata",)) else ("spec", *path), text))
    for label in labels:
        name, text = _split(label, "--label takes name=value, such as branch=main")
        overrides.append(Override(("metadata", "labels", name), text))
    return overrides


def _split(argument: str, usage: str) -> tuple[str, str]:
    name, equals, text = argument.partition("=")
    if not (name and equals):
        raise InputError(f"{usage}, not {argument!r}")
    return name, text


def apply_override(body: dict[str, Any], override: Override) -> None:
    """The value is YAML, unless the field holds text: `gitSha=0123456` must not become a number."""
    _put(body, override.path, _as_yaml(override.text))
    try:
        EvalRun.model_validate(body)
    except ValidationError as error:
        if any(found["loc"] == override.path and found["type"] == "string_type" for found in error.errors()):
            _put(body, override.path, override.text)


def _as_yaml(text: str) -> Any:
    try:
        value = next((value for value, _ in documents(text.encode(), "--set")), text)
    except InputError:
        return text
    return text if isinstance(value, str) else value


def _put(tree: Any, path: Path, value: Any) -> None:
    try:
        for step in path[:-1]:
            if isinstance(step, str) and tree.get(step) is None:
                tree[step] = {}
            tree = tree[step]
        tree[path[-1]] = value
    except (AttributeError, LookupError, TypeError):
        raise InputError(f"--set: the EvalRun has no place for {'.'.join(map(str, path))}") from None
