"""Conditions in CEL."""

import re
from functools import cache, lru_cache
from typing import Any

import msgspec
from cel_expr_python import cel
from cel_expr_python.ext import ext_lists, ext_math, ext_strings

from evalops.expressions import ExpressionError, Scope, pick
from evalops.text import quote, shorten

_STATUS = re.compile(r"^[A-Z_]+: (ERROR: <input>:)?| \(in container ''\)")
_ESCAPED_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")


@cache
def _environment(names: frozenset[str]) -> Any:
    extensions = [ext_strings.ExtStrings(), ext_lists.ExtLists(), ext_math.ExtMath()]
    return cel.NewEnv(variables=dict.fromkeys(names, cel.Type.DYN), extensions=extensions)


def _tidy(message: str) -> str:
    return shorten(_STATUS.sub("", message.partition("\n")[0]))


class Condition:
    def __init__(self, source: str, names: frozenset[str], reads_text: bool = True) -> None:
        self.source = source
        self._reads_text = reads_text
        self._names = names.intersection(re.findall(r"\w+", source))
        try:
            self._program = _environment(names).compile(source)
        except RuntimeError as error:
            hint = f"; it can use {', '.join(sorted(names))}" if "undeclared" in str(error) else ""
            raise ExpressionError(f"bad condition {quote(source)}: {_tidy(str(error))}{hint}") from None

    def value(self, scope: Scope) -> Any:
        values = pick(scope, self._names)
        # The CEL library cuts a string at its first NUL, which would hide the rest from `!output.contains(...)`.
        encoded = msgspec.json.encode(values) if self._reads_text else b""
        if b"\\u0000" in encoded and _ESCAPED_NUL.search(encoded):
            raise ExpressionError(f"condition {quote(self.source)} cannot read text that holds a NUL character")
        result = self._program.eval(data=values)
        if result.type() == cel.Type.ERROR:
            absent = ", ".join(sorted(self._names - values.keys()))
            cause = f"there is no value for {absent}" if absent else _tidy(result.value())
            raise ExpressionError(f"condition {quote(self.source)} failed: {cause}")
        return result.plain_value()

    def holds(self, scope: Scope) -> bool:
        value = self.value(scope)
        if not isinstance(value, bool):
            raise ExpressionError(f"condition {quote(self.source)} must give true or false, not {shorten(repr(value))}")
        return value


compile_condition = lru_cache(maxsize=512)(Condition)
