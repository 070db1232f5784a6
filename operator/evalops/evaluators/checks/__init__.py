"""The `checks` evaluator: every check must hold."""

from evalops.api.checks import Check
from evalops.api.records import Evaluation
from evalops.api.scope import CaseScope
from evalops.evaluators.checks.check import CompiledCheck, run_checks
from evalops.facilities import Facilities


def _without_pii(reason: str) -> str:
    """Other checks quote the output, and would repeat what a `pii` check found in it."""
    if "pii: found" not in reason:
        return reason
    from evalops.pii import redact

    return redact(reason)


class Checks:
    def __init__(self, checks: list[Check]) -> None:
        self._checks = [CompiledCheck(check) for check in checks]

    async def evaluate(self, scope: CaseScope) -> Evaluation:
        """A failed check outranks one that erred, as a failed evaluator does."""
        failures, errors, _ = run_checks(self._checks, scope)
        if failures:
            return Evaluation("failed", score=0.0, reason=_without_pii("; ".join(failures)))
        if errors:
            return Evaluation("error", reason="; ".join(errors))
        return Evaluation("passed", score=1.0)


async def open_evaluator(checks: list[Check], _: Facilities) -> Checks:
    return Checks(checks)
