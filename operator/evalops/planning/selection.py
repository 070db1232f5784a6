"""Which cases a `select` keeps. The choice depends on a case's id, never on its place in the file."""

import heapq
from collections.abc import Callable, Iterable
from contextlib import suppress

from evalops.api.fields import CASE_NAMES
from evalops.api.records import case_key
from evalops.api.scope import CaseScope
from evalops.api.selection import Select
from evalops.expressions import ExpressionError
from evalops.expressions.conditions import compile_condition

_KEYS = 2**64


class Selector:
    def __init__(self, select: Select, cases: Callable[[], Iterable[CaseScope]]) -> None:
        self._where = compile_condition(select.where, CASE_NAMES) if select.where else None
        self._sample = select.sample
        self._last_key = _KEYS
        if select.limit:
            self._last_key = self._nth_key(select.limit, cases())

    def keeps(self, scope: CaseScope) -> bool:
        """Raises ExpressionError if the condition fails on the case."""
        if self._where and not self._where.holds(scope):
            return False
        key = case_key(scope.dataset, scope.case.id)
        if self._sample:
            rate = max(self._sample.rates.get(value, 0) for value in scope.values_of(self._sample.by))
            # The low half of the key, since `limit` goes by the high half and the two should not interact.
            if key % 2**32 >= rate * 2**32:
                return False
        return key <= self._last_key

    def _nth_key(self, limit: int, scopes: Iterable[CaseScope]) -> int:
        smallest: list[int] = []  # negated, so that the heap's top is the largest
        held: set[int] = set()  # recorded trials repeat a key
        for scope in scopes:
            with suppress(ExpressionError):
                if self.keeps(scope) and (key := case_key(scope.dataset, scope.case.id)) not in held:
                    held.add(key)
                    heapq.heappush(smallest, -key)
                    if len(smallest) > limit:
                        held.remove(-heapq.heappop(smallest))
        return -smallest[0] if smallest else _KEYS
