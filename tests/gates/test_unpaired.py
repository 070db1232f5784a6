"""Rules that compare different cases."""

import itertools
import random

import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

from tests.gates.runs import result, ruling

RULE = {"maxDrop": 0.1, "unpaired": True}


def window(name, marks, **fields):
    return [result(f"{name}{number}", mark, **fields) for number, mark in enumerate(marks)]


def compared(before, now, **rule):
    return ruling(window("now", now), RULE | rule, before=window("before", before))


def test_the_bound_is_newcombe_s():
    chance = random.Random(8)
    for _ in range(30):
        before, now = ("".join(chance.choices("PPPF", k=chance.randrange(1, 90))) for _ in range(2))
        counts = before.count("P"), len(before), now.count("P"), len(now)
        assert compared(before, now, bound="lower").bound == pytest.approx(
            confint_proportions_2indep(*counts, method="newcomb")[1]
        )


@pytest.mark.parametrize("rule", [{}, {"bound": "lower", "maxDrop": 0.45}, {"metric": "failures", "maxDrop": 1}])
def test_a_verdict_holds_whatever_the_unknowns_were(rule):
    seen = set()
    for passes in range(9):
        before, now = "PPPPPF", "P" * passes + "F" * (8 - passes)
        actual = {compared(before + a, now + b, **rule).outcome for a, b in itertools.product("PF", repeat=2)}
        seen.add(outcome := compared(before + "E", now + "E", **rule).outcome)
        assert outcome == (actual.pop() if len(actual) == 1 else "error")
    assert seen == {"passed", "error", "blocked"}


def test_totals_are_scaled_to_the_window_s_size():
    rule = RULE | {"metric": "cost", "maxDrop": 0}
    before = window("before", "P" * 100, cost=1.0)
    assert ruling(window("now", "P" * 10, cost=1.5), rule, before=before).drop == pytest.approx(5)
    assert ruling(window("now", "P" * 10), rule, before=before).outcome == "error"


def test_slices_and_filters_apply_to_both_sides():
    before = window("a", "PPPP", scenario="a") + window("b", "FFFF", scenario="b")
    now = window("c", "PF", scenario="a") + window("d", "PF", scenario="b")
    assert ruling(now, RULE, before=before).outcome == "passed"
    assert ruling(now, RULE | {"by": "scenario"}, before=before).drop == 0.5
    assert ruling(now, RULE | {"where": "case.scenario == 'a'"}, before=before).drop == 0.5
    assert ruling(window("e", "P", scenario="new"), RULE | {"by": "scenario"}, before=before).outcome == "error"


def test_shared_cases_and_a_small_baseline_are_errors():
    assert "do not overlap" in ruling(window("a", "PP"), RULE, before=window("a", "P")).message
    assert "1 baseline case" in compared("P", "PPP", minCases=2).message
