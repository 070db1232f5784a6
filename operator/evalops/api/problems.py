"""Pydantic's findings, as messages for the person who wrote the manifest."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from evalops.api.fields import PATTERN_ADVICE
from evalops.text import quote

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    path: Path
    message: str

    def __str__(self) -> str:
        steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return f"{steps.removeprefix('.')}: {self.message}" if steps else self.message


def problems_in(error: ValidationError, model: type[BaseModel]) -> list[Problem]:
    return [Problem(found["loc"], _explain(found, model)) for found in error.errors(include_url=False)]


def _explain(found: ErrorDetails, model: type[BaseModel]) -> str:
    context, given = found.get("ctx", {}), found["input"]
    match found["type"]:
        case "extra_forbidden":
            known = _fields_at(model, found["loc"][:-1])
            close = difflib.get_close_matches(str(found["loc"][-1]), known, n=1)
            return f"unknown field; did you mean {close[0]}?" if close else f"unknown field; use {', '.join(known)}"
        case "missing":
            return "this field is required"
        case "value_error":
            return str(context["error"])
        case "string_pattern_mismatch" if context["pattern"] in PATTERN_ADVICE:
            shown = re.sub(r"(?<=//)[^/]*(?=@)|(?<=\?).+", "…", given)  # a URL's password or query
            return f"{quote(shown)} is not {PATTERN_ADVICE[context['pattern']]}"
        case "string_type" if isinstance(given, int | float):
            return f"this must be text, and YAML read it as {quote(given)}; put it in quotes"
        case "model_type" | "dict_type":
            return f"this must be a mapping of fields, not {quote(given)}"
        case "too_short" | "too_long" | "string_too_long":
            return found["msg"].replace(" after validation", "")
    return f"{found['msg'].replace('Input should', 'this must')}, not {quote(given)}"


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _fields_at(model: type[BaseModel], path: Path) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for depth, step in enumerate(path):
        if step in fields:
            inner = next(_models_in(fields[str(step)].annotation), None)
            return _fields_at(inner, path[depth + 1 :]) if inner else []
    return list(fields)
