"""Why a result did not pass. Runners use it too, so it needs no numpy."""

from evalops.api.plan import Plan
from evalops.api.records import Result
from evalops.text import shorten


class Reasons:
    """Says why a result did not pass, and whether that is critical."""

    def __init__(self, plan: Plan) -> None:
        deciders = [evaluator for evaluator in plan.inputs.evaluators if not evaluator.spec.advisory]
        self._deciders = {evaluator.name for evaluator in deciders}
        self._grave = {evaluator.name for evaluator in deciders if evaluator.spec.severity == "critical"}

    def is_critical(self, result: Result) -> bool:
        """Whether a critical case or evaluator gave the result its outcome."""
        return result.case.risk == "critical" or (
            bool(self._grave)
            and any(each.outcome == result.outcome and each.evaluator in self._grave for each in result.evaluations)
        )

    def is_critical_failure(self, result: Result) -> bool:
        return result.outcome == "failed" and self.is_critical(result)

    def of(self, result: Result) -> str:
        causes = [
            each for each in result.evaluations if each.outcome == result.outcome and each.evaluator in self._deciders
        ]
        if result.error or not causes:
            return shorten(result.error or "no evaluator decides this case", 500)
        cause = min(causes, key=lambda each: each.evaluator not in self._grave)
        return shorten(f"{cause.evaluator}: {cause.reason or cause.outcome}", 500)
