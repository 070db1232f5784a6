import math
import random

import pytest
from msgspec.structs import replace

from evalops.analysis.bounded import stored_size
from evalops.analysis.table import tabulate
from evalops.api.records import Evaluation, Usage
from evalops.lifecycle.conclude import conclusion_of, rules_of
from tests.gates.runs import (
    COMPLETED,
    FAILED,
    UNCALIBRATED,
    conclusion,
    errored,
    lost,
    numbered,
    plan_of,
    result,
    results,
)


def test_counts_add_up_and_unknowns_stay_in_the_denominator():
    given = [*results(*"PPFER"), lost(result("lost"))]
    concluded = conclusion(given, ending=FAILED)
    summary, (check,) = concluded.summary, concluded.evaluators
    assert (summary.cases, summary.results, summary.passed, summary.failed, summary.errored) == (6, 6, 2, 1, 3)
    assert summary.pass_rate.value == 2 / 6
    assert (check.passed, check.failed, check.errored) == (2, 1, 3)


def test_ragged_trials_are_grouped_by_case():
    summary = conclusion(results("PPPP", "PF", "FFF")).summary
    assert (summary.cases, summary.results, summary.pass_rate.value) == (3, 9, 5 / 9)
    assert summary.metrics == pytest.approx({"pass@1": 0.5, "pass^1": 0.5, "pass@2": 2 / 3, "pass^2": 1 / 3})


def spent(case_id, usage, judge=None):
    plain = result(case_id, latency=float(case_id))
    return replace(
        plain, answer=replace(plain.answer, usage=usage), evaluations=[Evaluation("passed", "check", usage=judge)]
    )


def test_a_judges_spending_is_reported_apart():
    metrics = conclusion([spent(n, Usage(10, 2, 0.1), Usage(50, 5, 1.0)) for n in range(1, 21)]).summary.metrics
    assert metrics == {
        "latencyP50": 10,
        "latencyP95": 19,
        "inputTokens": 200,
        "outputTokens": 40,
        "cost": 2,
        "costPerPass": 0.1,
        "judgeInputTokens": 1000,
        "judgeOutputTokens": 100,
        "judgeCost": 20,
    }


@pytest.mark.parametrize("usage", [None, Usage(10, 2), Usage(10, 2, math.nan), Usage(10, 2, -1.0)])
def test_a_cost_that_lacks_a_part_is_left_out(usage):
    assert "cost" not in conclusion([spent(1, Usage(10, 2, 0.1)), spent(2, usage)]).summary.metrics


def test_an_evaluators_metrics_are_means_of_what_it_reports():
    given = [result(1, metrics={"a": 1, "b": math.nan}), result(2, "F", metrics={"a": 2}), result(3)]
    assert conclusion(given).evaluators[0].metrics == {"a": 1.5}


def test_the_worst_are_critical_failures_then_failures_by_risk_then_errors():
    given = [
        *(errored(result(f"e{n}")) for n in range(20)),
        result("low", "F", risk="low"),
        result("high", "F", risk="high"),
        result("grave", {"check": "F", "safety": "F"}, risk="low"),
        result("advised", {"check": "P", "advice": "F"}),
    ]
    worst = conclusion(given, evaluators={"check": {}, "safety": {"severity": "critical"}, "advice": {}}).worst
    assert [case.case_id for case in worst] == ["grave", "high", "low", *(f"e{n}" for n in range(7))]
    assert (worst[0].critical, worst[0].reason, worst[3].reason) == (True, "safety: failed", "the target broke")


def test_pass_rates_by_risk_scenario_and_tag():
    given = [result(1, "F", risk="high", tags=["a", "b"]), result(2, tags=["b"]), result(3, "E")]
    found = {
        (each.by, each.name): (each.passed, each.failed, each.results) for each in conclusion(given).summary.slices
    }
    assert found == {
        ("risk", "high"): (0, 1, 1),
        ("risk", "medium"): (1, 0, 2),
        ("tags", "a"): (0, 1, 1),
        ("tags", "b"): (1, 1, 2),
        ("tags", "(none)"): (0, 0, 1),
    }


@pytest.mark.parametrize(
    ("now", "risk", "grade"),
    [
        ("P" * 99 + "F", "medium", "none"),
        ("P" * 100, "medium", "none"),
        ("F" + "P" * 99, "medium", "local"),
        ("E" + "P" * 99, "medium", "local"),
        ("F" * 4 + "P" * 95 + "F", "medium", "material"),
        ("E" * 100, "medium", "material"),
        ("F" + "P" * 99, "critical", "critical"),
    ],
)
def test_grades(now, risk, grade):
    assert conclusion(results(*now, risk=risk), before=results(*"P" * 99, "F")).summary.comparison.grade == grade


def test_a_comparison_lists_cases_and_changes():
    model = {"model": {"provider": "llm", "name": "small"}}
    before = [*results(*"PPFF"), result("gone")]
    now = [*results(*"PFPE"), result("new"), result("newer")]
    comparison = conclusion(now, before=before, target=model, components={"prompt": "v2"}).summary.comparison
    assert (comparison.paired, comparison.unpaired, comparison.lacking, comparison.unknown) == (4, 2, 1, 1)
    assert (comparison.newly_failing.first, comparison.newly_fixed.first) == (["cases/1"], ["cases/2"])
    changes = {change.what: (change.before, change.after) for change in comparison.changes}
    assert changes["components.prompt"] == (None, "v2")
    assert changes["target.model.name"] == (None, "small")


def test_runs_with_no_case_in_common_have_no_grade():
    comparison = conclusion([result("a")], before=[result("b")]).summary.comparison
    assert (comparison.grade, comparison.drop, comparison.paired) == (None, None, 0)


@pytest.mark.parametrize("letter", ["x", "<", "😀"])
def test_no_run_can_swell_a_status(letter):
    evaluators = [f"{n:02}" + "e" * 61 for n in range(32)]
    metrics = {f"{n:04}" + "m" * 60: n / 7 for n in range(300)}

    def run(outcome):
        long = [f"{n}{letter * 500}" for n in range(14)]
        cases = [result(name, dict.fromkeys(evaluators, outcome), scenario=name, tags=[name]) for name in long]
        return numbered([result(letter, dict.fromkeys(evaluators, "E"), metrics=metrics, risk="critical"), *cases])

    now, before, judges = run("F"), run("P"), dict.fromkeys(evaluators, UNCALIBRATED)
    now[1] = replace(now[1], evaluations=[replace(each, metrics=metrics) for each in now[1].evaluations])
    rule = {"by": "scenario", "min": 1 / 3, "maxDrop": 1 / 7, "bound": "lower"}
    requires = {"datasets": [f"{n:02}{'d' * 61}@{'v' * 63}" for n in range(31)] + ["cases"], "repeats": 2}
    plan = plan_of(
        now,
        [{"name": f"{n:02}" + "r" * 61, **rule} for n in range(32)],
        gate={"stage": "draft", "requires": {**requires, "target": ["model"], "baseline": {"run": "other"}}},
        components={f"{n}{letter * 300}": letter * 300 for n in range(32)},
        select={"limit": 99},
        evaluators=judges,
        cached=True,
    )
    baseline = tabulate(
        plan_of(before, evaluators=judges, components=dict.fromkeys(plan.spec.components, "<" * 99)),
        before,
        rules_of(plan),
    )
    ending = FAILED.model_copy(update={"message": letter * 9999, "critical_attempts": ["r" * 63] * 50})
    concluded = conclusion_of(plan, ending, now, baseline)
    (verdict,) = concluded.verdicts
    conditions, gates = 2 * (stored_size(verdict.message) + 300), 16 * 110
    assert stored_size(verdict.dump()) + conditions < 32 * 1024
    figures = [concluded.summary.dump(), [each.dump() for each in concluded.evaluators]]
    assert stored_size(figures) + conditions + gates < 32 * 1024


def test_which_metric_names_are_kept_does_not_depend_on_order():
    given = numbered([result(n, metrics={f"m{n % 200}": n / 3}) for n in range(600)])
    plan, shuffled = plan_of(given), random.Random(1).sample(given, len(given))
    first, second = (conclusion_of(plan, COMPLETED, each, None) for each in (given, shuffled))
    assert first == second
    assert len(first.evaluators[0].metrics) == 24
