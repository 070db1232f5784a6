"""The `checks` evaluator: every check must hold."""

from collections.abc import Sequence

from evalops.api.checks import Check
from evalops.api.records import Evaluation
from evalops.api.scope import CaseScope
from evalops.errors import MeasurementError
from evalops.evaluators.checks.check import CompiledCheck
from evalops.facilities import Facilities
from evalops.text import shorten


def evaluate_all(checks: Sequence[CompiledCheck], scope: CaseScope) -> Evaluation:
    """A failed check outranks one that erred, as a failed evaluator does."""
    failures, errors = [], []
    for check in checks:
        try:
            if failure := check.failure(scope):
                failures.append(f"{check.type}: {failure}")
        except MeasurementError as error:
            errors.append(f"{check.type}: {error}")
    if failures:
        return Evaluation("failed", score=0.0, reason=shorten("; ".join(failures), 1000))
    if errors:
        return Evaluation("error", reason=shorten("; ".join(errors), 1000))
    return Evaluation("passed", score=1.0)


class Checks:
    def __init__(self, checks: list[Check]) -> None:
        self._checks = [CompiledCheck(check) for check in checks]

    async def evaluate(self, scope: CaseScope) -> Evaluation:
        return evaluate_all(self._checks, scope)


async def open_evaluator(checks: list[Check], _: Facilities) -> Checks:
    return Checks(checks)
