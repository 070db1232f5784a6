"""The small languages that users write: Jinja templates, CEL conditions and RE2 patterns."""

from typing import Any, Protocol

from evalops.errors import MeasurementError


class ExpressionError(MeasurementError, ValueError):
    """An expression does not compile, or failed on the values it was given."""


class Scope(Protocol):
    """The variables that an expression sees. It raises KeyError for one that has no value."""

    def __getitem__(self, name: str, /) -> Any: ...


def pick(scope: Scope, names: frozenset[str]) -> dict[str, Any]:
    """Only the variables that an expression uses, since some cost time to build."""
    values = {}
    for name in names:
        try:
            values[name] = scope[name]
        except KeyError:
            continue
    return values
