"""Jinja over JSON values, where reading anything undefined is an error."""

import json
import re
from collections.abc import Callable, ItemsView, Iterator, KeysView, ValuesView
from typing import Any

import jinja2
import msgspec
from jinja2 import meta, nodes
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from evalops.expressions import ExpressionError, Scope, pick
from evalops.text import as_text, quote, shorten, unfence

MAX_REPEATED = 1 << 20
_LONE = re.compile(r"\s*\{\{[-+]?(.*?)-?\}\}\s*", re.DOTALL)
_METHODS: dict[type, set[str]] = {
    str: {"count", "endswith", "find", "join", "lower", "lstrip", "partition", "removeprefix", "removesuffix"}
    | {"replace", "rpartition", "rsplit", "rstrip", "split", "splitlines", "startswith", "strip", "title", "upper"},
    dict: {"get", "items", "keys", "values"},
    list: {"count", "index"},
}


class _Undefined(jinja2.StrictUndefined):
    """Also fails inside a list or a mapping that is being turned into text."""

    __repr__ = jinja2.StrictUndefined.__str__


class _Environment(ImmutableSandboxedEnvironment):
    """Tenants' templates also run in the operator's worker, so they reach data and a few methods, nothing else."""

    intercepted_binops = frozenset({"*", "**"})

    def make_globals(self, _: object) -> dict[str, Any]:
        """Jinja's ChainMap is copied for each rendering, at over half of its cost."""
        return dict(self.globals)

    def getitem(self, obj: Any, argument: Any) -> Any:
        try:
            return obj[argument]
        except (LookupError, TypeError):
            if not isinstance(obj, dict):
                return self.undefined(obj=obj, name=argument)
            return self.undefined(f"there is no {argument!r} among {shorten(', '.join(map(str, obj))) or 'no keys'}")

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, LoopContext | Namespace):
            return super().getattr(obj, attribute)
        if attribute in _METHODS.get(type(obj), ()) and not (isinstance(obj, dict) and attribute in obj):
            return getattr(obj, attribute)
        return self.getitem(obj, attribute)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            return left**right if abs(left) < 2**64 and abs(right) <= 64 else float(left) ** right
        for sequence, times in ((left, right), (right, left)):
            if isinstance(sequence, str | list | tuple) and len(sequence) * times > MAX_REPEATED:
                raise ValueError(f"repetition is limited to {MAX_REPEATED:,} items")
        return left * right


def _unusual(value: Any) -> Any:
    if isinstance(value, str | jinja2.Undefined):
        return str.__str__(value) if isinstance(value, str) else str(value)
    if isinstance(value, Iterator | KeysView | ValuesView | ItemsView | range):
        return list(value)
    raise TypeError(f"{getattr(value, '__name__', type(value).__name__)!r} is not a value")


def _plain(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_unusual))


def _interpolate(value: Any) -> str:
    if value is None:
        raise ValueError("a null cannot stand in text; use `default(..., true)` or `tojson`")
    return as_text(_plain(value))


_ENVIRONMENT = _Environment(undefined=_Undefined, finalize=_interpolate, keep_trailing_newline=True)
_ENVIRONMENT.globals = {name: _ENVIRONMENT.globals[name] for name in ("range", "dict", "namespace")}
for _name in ("attr", "random", "center", "pprint"):
    del _ENVIRONMENT.filters[_name]
_ENVIRONMENT.filters.update(
    split=lambda text, separator=None, limit=-1: str.split(_plain(text), separator, limit),
    fromjson=lambda text: msgspec.json.decode(_plain(text)),
    tojson=lambda value, indent=None: json.dumps(_plain(value), ensure_ascii=False, indent=indent),
    unfence=lambda text: unfence(_plain(text)),
)


def _lone_expression(source: str, tree: nodes.Template) -> str | None:
    if len(tree.body) != 1 or not isinstance(output := tree.body[0], nodes.Output):
        return None
    expressions = [node for node in output.nodes if not isinstance(node, nodes.TemplateData)]
    lone = _LONE.fullmatch(source)
    return lone[1] if lone and len(expressions) == 1 else None


def compile_jinja(source: str, names: frozenset[str]) -> Callable[[Scope], Any]:
    run: Callable[[dict[str, Any]], Any]
    try:
        tree = _ENVIRONMENT.parse(source)
        used = frozenset(meta.find_undeclared_variables(tree))
        lone = _lone_expression(source, tree)
        run = _ENVIRONMENT.compile_expression(lone, False) if lone else _ENVIRONMENT.from_string(source).render
    except jinja2.TemplateSyntaxError as error:
        raise ExpressionError(f"bad template {quote(source)}, line {error.lineno}: {error.message}") from None
    except (RecursionError, SyntaxError):
        raise ExpressionError(f"bad template {quote(source)}: it is nested too deeply") from None
    if unknown := used - names:
        raise ExpressionError(
            f"bad template {quote(source)}: it cannot see {', '.join(sorted(unknown))}; "
            f"it can use {', '.join(sorted(names))}"
        )

    def render(scope: Scope) -> Any:
        try:
            return _plain(run(pick(scope, used)))
        except MemoryError:
            raise
        except Exception as error:  # a filter may raise anything on a value that it does not expect
            raise ExpressionError(f"template {quote(source)} failed: {shorten(str(error), 300)}") from None

    return render
