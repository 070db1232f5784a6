"""What a run's target and judges have spent, and what each shard may spend before it asks again. No I/O."""

from evalops.api.plan import Plan
from evalops.api.records import Result, Usage
from evalops.api.wire import Measure

MEASURES: tuple[Measure, ...] = ("cost", "tokens")
_BLIND_CALLS = 50  # failed calls that may pass before one has shown what a case costs


def pays(plan: Plan) -> bool:
    """Whether the run calls anything."""
    return plan.spec.target.recorded is None or any(each.spec.any_judge for each in plan.inputs.evaluators)


class Meter:
    """A call that failed reports no usage and may have been paid for, so its case counts as the dearest one."""

    def __init__(self, plan: Plan) -> None:
        self._calls_target = plan.spec.target.recorded is None
        self._judges = {each.name for each in plan.inputs.evaluators if each.spec.any_judge}
        self._known = dict.fromkeys(MEASURES, 0.0)
        self._dearest = dict.fromkeys(MEASURES, 0.0)
        self._unreported: set[Measure] = set()
        self._whole = self._broken = 0

    def add(self, result: Result) -> None:
        usages: list[Usage] = []
        broken = self._calls_target and result.answer is None
        if result.answer is not None:
            if self._calls_target:
                usages.append(result.answer.usage or Usage())
            for evaluation in result.evaluations:
                if evaluation.usage is not None:
                    usages.append(evaluation.usage)
                elif evaluation.outcome == "error" and evaluation.evaluator in self._judges:
                    broken = True
        self._broken += broken
        self._whole += bool(usages)
        self._count("cost", [usage.cost for usage in usages])
        self._count("tokens", [count for usage in usages for count in (usage.input_tokens, usage.output_tokens)])

    def spent(self, measure: Measure) -> float:
        """Rounded, so that the order of results cannot decide whether a budget held."""
        return round(self._known[measure] + self._broken * self._dearest[measure], 9)

    def is_unknown(self, measure: Measure) -> bool:
        return measure in self._unreported or (not self._whole and self._broken >= _BLIND_CALLS)

    def _count(self, measure: Measure, amounts: list[float | None]) -> None:
        total = 0.0
        for amount in amounts:
            if amount is None or amount < 0:
                self._unreported.add(measure)
            else:
                total += amount
        self._known[measure] += total
        self._dearest[measure] = max(self._dearest[measure], total)


class Allowances:
    """The allowances that are out never add up to more than is left, however fast the shards are."""

    def __init__(self, parallelism: int) -> None:
        self._parallelism = parallelism
        self._out: dict[int, dict[Measure, float]] = {}
        self._total = dict.fromkeys(MEASURES, 0.0)

    def renew(self, shard: int, left: dict[Measure, float]) -> dict[Measure, float]:
        for measure, amount in self._out.get(shard, {}).items():
            self._total[measure] -= amount
        given = self._out[shard] = {each: max(0, left[each] - self._total[each]) / self._parallelism for each in left}
        for measure, amount in given.items():
            self._total[measure] += amount
        return given
