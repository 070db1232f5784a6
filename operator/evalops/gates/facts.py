"""All that a gate is decided from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from evalops.analysis.table import Table
from evalops.api.fields import name_of
from evalops.api.gate import Requires, Rule
from evalops.api.plan import PinnedEvaluator
from evalops.errors import MeasurementError


@dataclass(frozen=True)
class Circumstances:
    """What bears on a verdict and is not in the results."""

    uncalibrated: frozenset[str] = frozenset()  # judges that lack a current, passing calibration
    cached: bool = False  # whether replies came from a cache
    critical_attempts: tuple[str, ...] = ()  # earlier runs of the same plan that had a critical failure


@dataclass(frozen=True)
class Facts:
    table: Table
    baseline: Table | None = None
    circumstances: Circumstances = Circumstances()

    def __post_init__(self) -> None:
        """The plan's uncalibrated judges are added here, so that no caller can forget them."""
        uncalibrated = self.circumstances.uncalibrated | self.table.plan.uncalibrated()
        object.__setattr__(self, "circumstances", replace(self.circumstances, uncalibrated=uncalibrated))


def evaluators_seen(rule: Rule, requires: Requires, evaluators: Iterable[PinnedEvaluator]) -> list[PinnedEvaluator]:
    """Those of a run's evaluators that decide its cases for this rule."""
    required = set(map(name_of, requires.evaluators))
    if rule.evaluator is None:
        return [each for each in evaluators if not each.spec.advisory and (not required or each.name in required)]
    if required and rule.evaluator not in required:
        raise MeasurementError(f"rules see only requires.evaluators; add {rule.evaluator} there")
    return [each for each in evaluators if each.name == rule.evaluator]
