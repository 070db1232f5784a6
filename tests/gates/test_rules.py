"""Each metric, threshold and scope, on results that are given outright."""

import math

import pytest
from statsmodels.stats.proportion import proportion_confint

from evalops.analysis.intervals import tango_upper
from evalops.analysis.scopes import MAX_SLICES
from tests.gates.runs import COMPLETED, FAILED, UNCALIBRATED, errored, lost, result, results, ruling, verdict

CRITICAL = {"check": {}, "safety": {"severity": "critical"}}


def reasons(given):
    return [objection.reason for objection in given.objections]


@pytest.mark.parametrize(
    ("cases", "rule", "outcome"),
    [
        ("PPPE", {"min": 0.75}, "passed"),
        ("PPPE", {"min": 0.8}, "error"),
        ("PPPR", {"min": 0.8}, "error"),
        ("PPFE", {"min": 0.8}, "blocked"),
        ("PFFE", {"max": 0.5}, "passed"),
        ("PFFE", {"max": 0.4}, "error"),
        ("PPFE", {"max": 0.4}, "blocked"),
        ("PFEE", {"min": 0.4, "max": 0.6}, "error"),
        ("PPPF", {"min": 0.4, "max": 0.6}, "blocked"),
        ("PPFF", {"min": 0.5, "max": 0.5}, "passed"),
        ("PFE", {"metric": "failures", "max": 2}, "passed"),
        ("PFE", {"metric": "failures", "max": 1}, "error"),
        ("PFE", {"metric": "failures", "max": 0}, "blocked"),
        ("PFE", {"metric": "criticalFailures", "max": 0}, "passed"),
        ("PPPE", {"metric": "score", "min": 0.75}, "passed"),
        ("PPPE", {"metric": "score", "min": 0.8}, "error"),
        ("PPFE", {"min": 0.8, "action": "requireApproval"}, "approvalRequired"),
        ("PPPE", {"min": 0.8, "action": "requireApproval"}, "error"),
        ("PPFE", {"min": 0.8, "action": "warn"}, "warning"),
        ("PPPE", {"min": 0.8, "action": "warn"}, "warning"),
    ],
)
def test_a_rule_is_judged_with_its_unknowns_at_both_ends(cases, rule, outcome):
    assert ruling(results(*cases), rule).outcome == outcome


def test_thresholds_are_inclusive_with_a_tolerance():
    given = results(*"PPF")
    assert ruling(given, {"min": 2 / 3 + 5e-10}).outcome == "passed"
    missed = ruling(given, {"min": 0.6667})
    assert (missed.outcome, missed.message) == ("blocked", "passRate is 0.6666666667, which is below min 0.6667")
    assert ruling(given, {"min": 2 / 3 + 2e-9}).outcome == "blocked"
    assert ruling(results(*"PPP", cost=0.1), {"metric": "cost", "max": 0.3}).outcome == "passed"


def test_bounds_test_an_end_of_the_interval():
    low, high = proportion_confint(18, 20, method="wilson")
    given = results(*"P" * 18, *"FF")
    lower, upper = ruling(given, {"min": 0.8, "bound": "lower"}), ruling(given, {"max": 0.98, "bound": "upper"})
    assert (lower.outcome, lower.value, lower.bound) == ("blocked", 0.9, pytest.approx(low))
    assert (upper.outcome, upper.bound) == ("passed", pytest.approx(high))
    assert ruling(given, {"metric": "failures", "max": 5, "bound": "upper"}).bound == pytest.approx(20 * (1 - low))


def test_repeats_of_one_case_are_not_new_evidence():
    rule = {"min": 0.9, "bound": "lower"}
    assert ruling(results(*["P" * 20] * 5), rule).outcome == "blocked"
    assert ruling(results(*"P" * 100), rule).outcome == "passed"
    assert ruling(results("P" * 9, "F"), {"min": 0.6}).value == 0.5


def test_pass_at_k_and_pass_to_the_k():
    given = results("PPF", "PFF", "FFF", "PPP")
    assert ruling(given, {"metric": "pass@2", "min": 0}).value == pytest.approx((1 + 2 / 3 + 0 + 1) / 4)
    assert ruling(given, {"metric": "pass^2", "min": 0}).value == pytest.approx((1 / 3 + 0 + 0 + 1) / 4)
    assert ruling(results("PE"), {"metric": "pass^2", "min": 1}).outcome == "error"
    assert ruling(results("PE"), {"metric": "pass@2", "min": 1}).outcome == "passed"
    too_many = ruling(results("PPP", "PP"), {"metric": "pass@3", "min": 0})
    assert (too_many.outcome, "raise repeats" in too_many.message) == ("error", True)


def test_a_few_equal_scores_prove_little():
    rule = {"metric": "score", "min": 0.8, "bound": "lower"}
    assert ruling(results(*"PPP", score=0.9), rule).outcome == "blocked"
    assert ruling(results("P", score=0.9), rule).outcome == "blocked"
    assert ruling(results(*"P" * 50, score=0.9), rule).outcome == "passed"


def test_an_unknown_score_can_hurt_most_by_being_high():
    low = [result(n, score=score) for n, score in enumerate([0.10, 0.11, 0.12, 0.13, 0.14, 0.15])]
    rule = {"metric": "score", "min": 0.04, "bound": "lower"}
    outcomes = [ruling([*low, last], rule).outcome for last in (result(9, score=0.0), result(9), result(9, "E"))]
    assert outcomes == ["passed", "blocked", "error"]


@pytest.mark.parametrize("score", [math.nan, math.inf, 7.0, -1.0])
@pytest.mark.parametrize("threshold", [{"min": 0.5}, {"max": 0.5}])
def test_a_score_out_of_range_is_unknown(score, threshold):
    assert ruling([result(1, score=score)], {"metric": "score", **threshold}).outcome == "error"


def test_a_score_is_the_mean_of_the_evaluators_that_decide():
    given = [result(1, {"check": "P", "other": "F", "advice": "F"}), result(2, {"check": "P"})]
    assert ruling(given, {"metric": "score", "min": 0}).value == 0.75


@pytest.mark.parametrize("last", [{}, {"words": math.nan}, {"words": -math.inf}, {"other": 1}])
def test_a_reported_metric_that_is_absent_could_be_anything(last):
    given = [result(n, metrics={"words": 10 + n}) for n in range(3)]
    rule = {"metric": "words", "evaluator": "check", "min": 0, "max": 99}
    assert (ruling(given, rule).outcome, ruling(given, rule).value) == ("passed", 11)
    lacking = ruling([*given, result(9, metrics=last)], rule)
    assert (lacking.outcome, lacking.value) == ("error", None)
    assert "1 result with no value for words" in lacking.message


@pytest.mark.parametrize(("unknown", "limit", "outcome"), [(1, 19, "passed"), (2, 1e9, "error"), (2, 16, "blocked")])
def test_unknown_latencies_could_be_the_slowest(unknown, limit, outcome):
    given = [result(n, latency=None if n > 20 - unknown else float(n)) for n in range(1, 21)]
    assert ruling(given, {"metric": "latencyP95", "max": limit}).outcome == outcome


def test_a_missing_price_is_never_free():
    given = [result(1, cost=2.0), result(2)]
    assert ruling(given, {"metric": "cost", "max": 1e9}).outcome == "error"
    assert ruling(given, {"metric": "cost", "max": 1}).outcome == "blocked"
    assert ruling(given, {"metric": "costPerPass", "max": 1e9}).outcome == "error"


@pytest.mark.parametrize(
    ("cases", "threshold", "outcome"),
    [
        ("PPF", {"max": 1.5}, "passed"),
        ("PEF", {"max": 1.5}, "error"),
        ("FF", {"max": 1e9}, "blocked"),
        ("FE", {"max": 1e9}, "error"),
        ("FF", {"min": 0}, "error"),
    ],
)
def test_cost_per_pass(cases, threshold, outcome):
    assert ruling(results(*cases, cost=1.0), {"metric": "costPerPass", **threshold}).outcome == outcome


def test_errored_cases_stay_in_a_filtered_rule():
    given = [result(1, risk="high"), errored(result(2, risk="high")), result(3, "F")]
    found = ruling(given, {"where": "case.risk == 'high'", "min": 1})
    assert (found.outcome, found.cases, found.value) == ("error", 2, 0.5)


def test_a_where_that_raises_or_keeps_nothing_is_an_error():
    given = [result("a", metadata={"team": "x"}), result("b")]
    raised = ruling(given, {"where": "case.metadata.team == 'x'", "min": 1})
    assert (raised.outcome, "case 'b'" in raised.message) == ("error", True)
    assert ruling(given, {"where": "has(case.metadata.team)", "min": 1}).outcome == "passed"
    assert ruling(given, {"where": "case.risk == 'high'", "metric": "failures", "max": 0}).outcome == "error"
    assert ruling(given, {"where": "case.risk", "min": 0}).outcome == "error"


def test_every_slice_must_hold():
    given = [result(1, tags=["a", "b"]), result(2, "F", tags=["b"]), result(3)]
    found = ruling(given, {"by": "tags", "min": 0.6})
    assert (found.outcome, found.value) == ("blocked", 0.5)
    assert [(part.name, part.outcome, part.cases) for part in found.slices] == [
        ("b", "blocked", 2),
        ("(none)", "passed", 1),
        ("a", "passed", 1),
    ]


def test_the_ten_worst_slices_are_shown():
    given = [result(n, scenario=f"s{n}", score=n / 20) for n in range(20)]
    found = ruling(given, {"metric": "score", "by": "scenario", "max": 1})
    assert [part.name for part in found.slices] == [f"s{n}" for n in range(19, 9, -1)]


def test_min_cases_counts_distinct_cases_in_each_slice():
    assert ruling(results("PPPP"), {"min": 1, "minCases": 2}).outcome == "error"
    given = [result(1, "F", scenario="a"), result(2, "F", scenario="a"), result(3, scenario="b")]
    rule = {"by": "scenario", "min": 1, "minCases": 2}
    assert (ruling(given, rule).outcome, ruling(given, rule).incomplete) == ("blocked", True)
    unapprovable = ruling(given, {**rule, "action": "requireApproval"})
    assert (unapprovable.outcome, "minCases" in unapprovable.message) == ("error", True)


def test_too_many_slices_are_refused():
    found = ruling(results(*"P" * (MAX_SLICES + 1)), {"by": "id", "min": 1})
    assert (found.outcome, "coarser" in found.message) == ("error", True)


def test_a_named_evaluator_is_measured_where_it_applies():
    given = [result(1, {"check": "P", "advice": "F"}), result(2, {"check": "P", "advice": "P"}), result(3)]
    assert ruling(given, {"min": 1}).outcome == "passed"
    assert ruling(given, {"evaluator": "advice", "min": 1}).value == 0.5
    assert ruling(given, {"evaluator": "absent", "min": 0}).outcome == "error"
    assert (
        ruling(given, {"evaluator": "advice", "min": 0}, gate={"requires": {"evaluators": ["check"]}}).outcome
        == "error"
    )


def test_a_case_that_no_required_evaluator_decides_is_unknown():
    given = [result(1, {"check": "P", "easy": "P"}), result(2, {"easy": "P"})]
    for metric in ("passRate", "score"):
        assert (
            ruling(given, {"metric": metric, "min": 1}, gate={"requires": {"evaluators": ["check"]}}).outcome == "error"
        )


@pytest.mark.parametrize(
    ("last", "risk", "outcome", "reason"),
    [
        ({"check": "F"}, "critical", "blocked", ["CriticalFailures"]),
        ({"check": "P", "safety": "F"}, "low", "blocked", ["CriticalFailures"]),
        ({"check": "E"}, "critical", "error", ["CriticalUnknown"]),
        ({"check": "F", "safety": "E"}, "low", "error", ["CriticalUnknown"]),
        ({"check": "P", "safety": "R"}, "low", "error", ["CriticalUnknown"]),
        ({}, "critical", "error", ["CriticalUnknown"]),
        ({"check": "F", "safety": "P"}, "high", "passed", []),
        ({"check": "P", "advice": "F"}, "critical", "passed", []),
    ],
)
def test_critical_failures_count_everywhere(last, risk, outcome, reason):
    given = [
        *results(*"PP"),
        result("safe", {"check": "P", "safety": "P"}),
        result("x", last, risk=risk, dataset="extra"),
    ]
    requires = {"datasets": ["cases"], "evaluators": ["check"]}
    found = verdict(given, {"min": 0.5}, evaluators={**CRITICAL, "advice": {}}, gate={"requires": requires})
    assert (found.outcome, reasons(found), found.rules[0].outcome) == (outcome, reason, "passed")


def test_precedence():
    given = results(*"PFE")
    rules = {
        "blocked": {"min": 0.9},
        "error": {"min": 0.5},
        "approvalRequired": {"min": 0.9, "action": "requireApproval"},
        "passed": {"min": 0.9, "action": "warn"},
    }
    for first, outcome in enumerate(rules):
        assert verdict(given, *reversed(list(rules.values())[first:])).outcome == outcome


def test_only_a_completed_run_passes():
    given = [*results(*"PPF"), lost(result("x"))]
    assert verdict(given, {"min": 0.5}, ending=FAILED).outcome == "error"
    assert verdict(given, {"min": 0.9}, ending=FAILED).outcome == "blocked"
    assert verdict(given[:2], {"min": 1}, ending=FAILED.model_copy(update={"phase": "Cancelled"})).outcome == "error"
    assert reasons(verdict(given, {"min": 0.5})) == ["RunNotCompleted"]


@pytest.mark.parametrize(
    ("cases", "rule", "outcome"),
    [
        ("P", {"min": 1}, "approvalRequired"),
        ("F", {"min": 1}, "blocked"),
        ("E", {"min": 1}, "error"),
        ("P", {"min": 1, "action": "warn"}, "passed"),
        ("P", {"min": 1, "evaluator": "other"}, "passed"),
        ("P", {"metric": "latencyP95", "max": 9}, "passed"),
    ],
)
def test_an_uncalibrated_judge_yields_at_best_approval(cases, rule, outcome):
    given = [result(1, {"check": cases, "other": "P"}, latency=1.0)]
    assert verdict(given, rule, evaluators={"check": UNCALIBRATED, "other": {}}).outcome == outcome


@pytest.mark.parametrize(
    ("circumstances", "reason"),
    [
        ({"cached": True}, "CachedReplies"),
        ({"ending": COMPLETED.model_copy(update={"critical_attempts": ["rc1"]})}, "EarlierCriticalFailure"),
    ],
)
def test_cached_replies_and_earlier_critical_failures_block(circumstances, reason):
    found = verdict(results("P"), {"min": 1}, **circumstances)
    assert (found.outcome, reasons(found)) == ("blocked", [reason])


@pytest.mark.parametrize(
    ("before", "now", "rule", "outcome"),
    [
        ("PPPP", "PPPF", {"maxDrop": 0.25}, "passed"),
        ("PPPP", "PPPF", {"maxDrop": 0.2}, "blocked"),
        ("PPPP", "PPPE", {"maxDrop": 0.2}, "error"),
        ("PPPE", "PPPF", {"maxDrop": 0.2}, "error"),
        ("PPPE", "PPPP", {"maxDrop": 0}, "passed"),
        ("PP", "PFPPPPPP", {"maxDrop": 0.2}, "blocked"),
        ("PP", "PPFFFF", {"maxDrop": 0}, "passed"),
        ("PP", "PPPP", {"maxDrop": 0, "minCases": 3}, "error"),
        ("PPP", "PP", {"maxDrop": 1}, "error"),
        ("PPPP", "PPPP", {"maxDrop": 0.1, "bound": "lower"}, "blocked"),
        ("FFFF", "FFFP", {"maxDrop": 0, "min": 0.5}, "blocked"),
        ("PPPF", "PPFF", {"metric": "failures", "maxDrop": 0}, "blocked"),
        ("PPFF", "PPPF", {"metric": "failures", "maxDrop": 0}, "passed"),
        (["PPF"] * 3, "FFP", {"metric": "failures", "maxDrop": 0}, "blocked"),
        ("PF", "FP", {"metric": "regressions", "max": 0}, "blocked"),
        (["PF", "PP"], ["FF", "PP"], {"metric": "regressions", "max": 0}, "passed"),
        (["PP"], ["PF"], {"metric": "regressions", "max": 0}, "blocked"),
        (["PE"], ["PF"], {"metric": "regressions", "max": 0}, "error"),
        (["PP"], ["PE"], {"metric": "regressions", "max": 0}, "error"),
        (["P"], ["PP"], {"metric": "pass^2", "maxDrop": 1}, "error"),
    ],
)
def test_comparisons_are_paired(before, now, rule, outcome):
    assert ruling(results(*now), rule, before=results(*before)).outcome == outcome


def test_a_paired_bound_is_tangos_and_new_cases_are_reported():
    found = ruling(results(*"FFP", *"P" * 48), {"maxDrop": 0.2, "bound": "lower"}, before=results(*"PPF", *"P" * 47))
    assert (found.outcome, found.drop, found.bound) == ("passed", 0.02, tango_upper(2, 1, 50))
    assert "1 new case unpaired" in found.message


@pytest.mark.parametrize("metric", ["latencyP50", "cost", "costPerPass"])
def test_for_latency_and_cost_the_drop_is_the_rise(metric):
    low, high, unknown = (results("P", latency=value, cost=value) for value in (1.0, 3.0, None))
    rule = {"metric": metric, "maxDrop": 1}
    pairs = ((low, high), (high, low), (unknown, high), (low, unknown), (unknown, unknown))
    outcomes = [ruling(now, rule, before=before).outcome for before, now in pairs]
    assert outcomes == ["blocked", "passed", "error", "error", "error"]


def test_a_relabelled_case_is_compared_with_itself():
    before = [result(1, scenario="a"), result(2, "F", scenario="b")]
    now = [result(1, "F", scenario="b"), result(2, scenario="a")]
    found = ruling(now, {"by": "scenario", "maxDrop": 0}, before=before)
    assert [(part.name, part.drop) for part in found.slices] == [("b", 1), ("a", -1)]


def test_cases_pair_only_within_their_dataset():
    before, now = [result(1), result(1, "F", dataset="other")], [result(1, "F"), result(1, dataset="other")]
    assert ruling(now, {"metric": "regressions", "max": 0}, before=before).value == 1
    assert ruling(now[:1], {"maxDrop": 1}, before=before).outcome == "error"
    assert (
        ruling(now[:1], {"maxDrop": 1}, before=before, gate={"requires": {"datasets": ["cases"]}}).outcome == "passed"
    )


def test_cases_with_like_labels_are_kept_and_sliced_by_their_own_values():
    columns = [{"n": 1}, {"n": True}, {"n": "1"}, {"n": 1, "other": 2}, {}, {"n": None}, {"n": [1, 2]}] * 2
    given = [result(place, metadata=each) for place, each in enumerate(columns)]
    kept = {
        "has(case.metadata.n) && case.metadata.n == 1": 4,
        "!has(case.metadata.n)": 2,
        "case.metadata.size() == 2": 2,
        "case.metadata.size // of columns\n() == 2": 2,
    }
    assert {where: ruling(given, {"min": 1, "where": where}).cases for where in kept} == kept
    slices = ruling(given, {"min": 1, "by": "metadata.n"}).slices
    assert {each.name: each.cases for each in slices} == {"1": 8, "2": 2, "true": 2, "(none)": 4}
