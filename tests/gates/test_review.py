import pytest

from evalops.gates.review import review
from tests.gates.runs import plan_of, results, ruling

MODEL = {"model": {"provider": "llm", "name": "small"}}


def problems(rule, cases=10, **options):
    plan = plan_of(results("P"), [rule], **{"target": MODEL, **options})
    return [str(each) for each in review(plan.inputs.gates[0].spec, plan.spec, plan.inputs.evaluators, cases)]


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ({"min": 0.97, "bound": "lower"}, "fewer than 125 cases"),
        ({"max": 0.03, "bound": "upper"}, "fewer than 125 cases"),
        ({"min": 1, "bound": "lower"}, "any number of cases"),
        ({"metric": "failures", "max": 0, "bound": "upper"}, "even with no failure"),
        ({"min": 1, "minCases": 11}, "minCases"),
        ({"metric": "pass^2", "min": 1}, "raise repeats"),
        ({"evaluator": "absent", "min": 1}, "spec.evaluators"),
        ({"evaluator": "check", "metric": "passrate", "min": 1}, "spelling"),
        ({"maxDrop": 0}, "spec.baseline"),
        ({"metric": "regressions", "max": 0}, "spec.baseline"),
    ],
)
def test_rules_that_can_never_pass(rule, advice):
    (problem,) = problems(rule)
    assert problem.startswith("spec.rules[0]: rule rule-0 ")
    assert advice in problem


@pytest.mark.parametrize("cases", [124, 125])
def test_it_agrees_with_the_verdict_on_a_perfect_run(cases):
    rule = {"min": 0.97, "bound": "lower"}
    assert (not problems(rule, cases)) == (ruling(results(*"P" * cases), rule).outcome == "passed") == (cases == 125)


def test_recorded_answers_may_bring_their_own_trials():
    assert not problems({"metric": "pass^4", "min": 1}, target={"recorded": {}}, gate={"requires": {"repeats": 4}})


def test_unmet_requirements():
    requires = {"datasets": ["x"], "evaluators": ["check", "y@2"], "target": ["container"], "repeats": 2}
    assert len(problems({"min": 1}, gate={"requires": {**requires, "baseline": {"run": "z"}}})) == 5
