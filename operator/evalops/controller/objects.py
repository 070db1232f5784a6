"""From what the API server holds to our models."""

import base64
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from evalops.api.base import Resource, Status
from evalops.api.problems import problems_in
from evalops.errors import InputError

R = TypeVar("R", bound=Resource)
S = TypeVar("S", bound=Status)
M = TypeVar("M", bound=BaseModel)


def status_of(body: dict[str, Any], model: type[S]) -> S:
    """A status that cannot be read counts as none, and is then written afresh."""
    try:
        return model.model_validate(body.get("status", {}))
    except ValidationError:
        return model()


def status_model(kind: type[Resource]) -> Any:
    return kind.model_fields["status"].annotation


def parse(kind: type[R], body: dict[str, Any]) -> R:
    """Raises InputError. It compiles the tenant's expressions, so an unproven spec is parsed in a worker."""
    try:
        return kind.model_validate(body | {"status": status_of(body, status_model(kind))})
    except ValidationError as error:
        raise InputError("; ".join(map(str, problems_in(error, kind)))) from None


def config_map_entry(config_map: dict[str, Any], key: str) -> bytes | None:
    if key in config_map.get("binaryData", {}):
        return base64.b64decode(config_map["binaryData"][key])
    return str(config_map["data"][key]).encode() if key in config_map.get("data", {}) else None


def unchecked(model: type[M], content: dict[str, Any]) -> M:
    """An object that only the CRD's schema has passed: enough to report on, never to run."""
    values: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        if (value := content.get(field.alias or name)) is not None:
            options = [field.annotation] if isinstance(field.annotation, type) else get_args(field.annotation)
            inner = next((o for o in options if isinstance(o, type) and issubclass(o, BaseModel)), None)
            values[name] = unchecked(inner, value) if inner and isinstance(value, dict) else value
    return model.model_construct(**values)
