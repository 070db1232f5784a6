"""All that a gate is decided from."""

from collections.abc import Iterable
from dataclasses import dataclass

from evalops.analysis.table import Table
from evalops.api.fields import name_of
from evalops.api.gate import Requires, Rule
from evalops.api.plan import PinnedEvaluator
from evalops.errors import MeasurementError

NO_RUN_MATCHES = (
    "no passed run matches the baseline's selector; run or rescore a first one with those labels, under a version "
    "of this gate that has no requires.baseline, and action: warn on the rules that compare"
)


@dataclass(frozen=True)
class Facts:
    table: Table
    baseline: Table | None = None


def evaluators_seen(rule: Rule, requires: Requires, evaluators: Iterable[PinnedEvaluator]) -> list[PinnedEvaluator]:
    """Those of a run's evaluators that decide its cases for this rule."""
    required = set(map(name_of, requires.evaluators))
    if rule.evaluator is None:
        return [each for each in evaluators if not each.spec.advisory and (not required or each.name in required)]
    if required and rule.evaluator not in required:
        raise MeasurementError(f"rules see only requires.evaluators; add {rule.evaluator} there")
    return [each for each in evaluators if each.name == rule.evaluator]
