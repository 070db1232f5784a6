"""The figures of a whole run."""

from bisect import insort
from collections.abc import Iterator

import numpy as np

from evalops.analysis.bounded import Tallies, clip, stored_size
from evalops.analysis.intervals import POSITIVE, rate_lower, rate_upper
from evalops.analysis.metrics import case_values, measure, percentile
from evalops.analysis.reasons import Reasons
from evalops.analysis.samples import LARGEST, Sample, View, is_known
from evalops.analysis.scopes import MAX_SLICES
from evalops.analysis.table import CODES, FAILED, PASSED, PERCENTILES, Table, codes, floats
from evalops.api.fields import RISKS
from evalops.api.plan import Highlight, Plan
from evalops.api.records import Result, Usage
from evalops.api.scope import NO_VALUE
from evalops.api.verdict import Comparison, Estimate, EvaluatorSummary, SliceSummary, Summary
from evalops.text import shorten

SHOWN = 10
_METRICS_IN_ALL, _METRICS_EACH = 96, 24
_LISTED_TRIALS = 8
# Sums are kept in fixed point, since a sum of floats would depend on the order of arrival.
_ONE = 2.0**80


class Spending:
    """Tokens and cost. A total that lacks a part is not known."""

    def __init__(self) -> None:
        self.calls = 0
        self._totals = [0, 0, 0]
        self._lacking = [False, False, False]

    def add(self, usage: Usage | None) -> None:
        self.calls += 1
        if usage is None:
            self._lacking = [True, True, True]
            return
        cost = int(usage.cost * _ONE) if usage.cost is not None and 0 <= usage.cost < LARGEST else None
        for place, amount in enumerate((usage.input_tokens, usage.output_tokens, cost)):
            if amount is None:
                self._lacking[place] = True
            else:
                self._totals[place] += amount

    def metrics(self, *names: str) -> dict[str, int | float]:
        # Kubernetes holds integers in 64 bits.
        tokens = (total if abs(total) < 2**63 else float(total) for total in self._totals[:2])
        known = zip(names, (*tokens, round(self._totals[2] / _ONE, 12)), self._lacking, strict=True)
        return {name: total for name, total, lacking in known if self.calls and not lacking}


class Totals:
    """What the summary needs of the results beyond the table. Its size does not grow with the run."""

    def __init__(self, plan: Plan) -> None:
        names = [evaluator.name for evaluator in plan.inputs.evaluators]
        self._reasons = Reasons(plan)
        self._target, self._judges = Spending(), Spending()
        self._reported = {name: Tallies(min(_METRICS_EACH, _METRICS_IN_ALL // len(names)), 2) for name in names}
        self._risks, self._scenarios, self._tags = (Tallies(MAX_SLICES, FAILED + 1) for _ in range(3))
        self._worst: list[tuple[tuple[bool, int, int, int], Highlight]] = []

    def add(self, result: Result) -> None:
        case, code = result.case, CODES[result.outcome]
        self._risks[case.risk][code] += 1
        self._scenarios[(case.scenario or NO_VALUE)[:256]][code] += 1
        for tag in set(case.tags) if case.tags else (NO_VALUE,):
            self._tags[tag[:256]][code] += 1
        if result.answer is not None:
            self._target.add(result.answer.usage)
        for evaluation in result.evaluations:
            if evaluation.usage is not None:
                self._judges.add(evaluation.usage)
            if evaluation.metrics and evaluation.outcome in ("passed", "failed"):
                self._add_reported(self._reported[evaluation.evaluator], evaluation.metrics)
        if code != PASSED:
            self._consider(result, code)

    @staticmethod
    def _add_reported(tallies: Tallies, metrics: dict[str, float]) -> None:
        for name, value in metrics.items():
            if abs(value) < LARGEST and len(name) <= 64:
                tally = tallies[name]
                tally[0] += int(value * _ONE)
                tally[1] += 1

    def _consider(self, result: Result, code: int) -> None:
        critical = self._reasons.is_critical(result)
        rank = (not critical, -code, -RISKS.index(result.case.risk), result.seq)
        if len(self._worst) < SHOWN or rank < self._worst[-1][0]:
            highlight = Highlight(
                dataset=result.dataset,
                case_id=shorten(result.case.id, 256),
                trial=result.trial,
                outcome=result.outcome,
                critical=critical,
                reason=self._reasons.of(result),
            )
            insort(self._worst, (rank, highlight), key=lambda ranked: ranked[0])
            del self._worst[SHOWN:]

    def worst(self) -> list[Highlight]:
        return [highlight for _, highlight in self._worst]

    def means(self, evaluator: str) -> dict[str, float]:
        tallies = self._reported[evaluator].items()
        return {name: total / count / _ONE for name, (total, count) in tallies if stored_size(name) <= 72}

    def spending(self) -> dict[str, int | float]:
        return {
            **self._target.metrics("inputTokens", "outputTokens", "cost"),
            **self._judges.metrics("judgeInputTokens", "judgeOutputTokens", "judgeCost"),
        }

    def slices(self) -> Iterator[SliceSummary]:
        for by, tallies in (("risk", self._risks), ("scenario", self._scenarios), ("tags", self._tags)):
            found = sorted(tallies.items(), key=lambda item: (item[1][PASSED] / sum(item[1]), -sum(item[1])))
            for name, tally in found[:SHOWN] if len(found) > 1 else ():
                counts = {"results": sum(tally), "passed": tally[PASSED], "failed": tally[FAILED]}
                yield SliceSummary.model_validate({"by": by, "name": clip(name, 80), **counts})


def summarize(table: Table, totals: Totals, comparison: Comparison | None = None) -> Summary:
    sample = View(table).sample()
    passed, failed = int(sample.passes().low.sum()), int(sample.failures().low.sum())
    metrics = {**_latencies(table), **totals.spending(), **_repeated(sample)}
    if passed and "cost" in metrics:
        metrics["costPerPass"] = metrics["cost"] / passed
    return Summary(
        cases=sample.cases,
        results=table.size,
        passed=passed,
        failed=failed,
        errored=table.size - passed - failed,
        critical_failures=int(sample.failures(critical=True).low.sum()),
        pass_rate=_pass_rate(sample, passed),
        metrics=metrics,
        slices=list(totals.slices()) or None,
        comparison=comparison,
    )


def _pass_rate(sample: Sample, passed: int) -> Estimate:
    if not sample.cases:
        return Estimate(value=0.0, low=0.0, high=1.0)
    rates, value = case_values("passRate", sample).low, passed / len(sample.rows)
    # The interval weighs cases equally, and the value does so only if they have equally many trials.
    return Estimate(value=value, low=min(value, rate_lower(rates)), high=max(value, rate_upper(rates)))


def _latencies(table: Table) -> dict[str, float]:
    known = floats(table.latency)[is_known(floats(table.latency), POSITIVE)]
    return {name: round(percentile(known, percent), 6) for name, percent in PERCENTILES.items() if len(known)}


def _repeated(sample: Sample) -> dict[str, float]:
    trials = int(sample.trials.min()) if sample.cases else 0
    listed = sorted({*range(1, min(trials, _LISTED_TRIALS) + 1), trials}) if trials > 1 else []
    return {name: measure(name, sample).low for drawn in listed for name in (f"pass@{drawn}", f"pass^{drawn}")}


def summarize_evaluators(table: Table, totals: Totals) -> list[EvaluatorSummary]:
    def summary(name: str) -> EvaluatorSummary:
        outcomes = codes(table.outcomes[name])
        passed, failed = int((outcomes == PASSED).sum()), int((outcomes == FAILED).sum())
        errored = int(np.count_nonzero(outcomes)) - passed - failed
        return EvaluatorSummary(name=name, passed=passed, failed=failed, errored=errored, metrics=totals.means(name))

    return [summary(name) for name in table.evaluators]
