import pytest

from tests.project import evaluation, manifest
from tests.scripted_server import chat

PRICES = {"m": {"input": 1000, "output": 2000}}  # 0.02 for the 15 tokens of a call
TARGET = {"model": {"provider": "llm", "name": "m"}}


def manifests(server, cases=1000, prices=PRICES, **run):
    rows = [{"input": f"q{n}", "expected": f"q{n}", "output": "x"} for n in range(cases)]
    run = {"target": TARGET, "execution": {"shards": 2, "concurrency": 4}} | run
    return [server.provider(prices=prices), *evaluation(rows, rules=[{"min": 0.01}], **run)]


def ending(ran):
    return ran.code, ran.verdict["outcome"], ran.status["conditions"][0]["reason"]


@pytest.mark.parametrize("budget", [{"cost": 2}, {"tokens": 1500}])
def test_a_budget_stops_a_run_within_the_work_in_flight(project, server, budget):
    assert ending(project.run(manifests(server, budget=budget))) == (3, "error", "BudgetExceeded")
    assert 100 < len(server.calls) <= 101 + 2 * 8


@pytest.mark.parametrize(("cost", "expected"), [(0.2, (0, "passed", "Passed")), (0.19, (3, "error", "BudgetExceeded"))])
def test_the_last_result_counts_too(project, server, cost, expected):
    assert ending(project.run(manifests(server, 10, budget={"cost": cost}))) == expected


@pytest.mark.parametrize(("budget", "prices", "usage"), [({"cost": 99}, {}, (1, 1)), ({"tokens": 10**6}, PRICES, None)])
def test_what_is_unknown_is_not_free(project, server, budget, prices, usage):
    server.reply = lambda call: chat(call.prompt, usage=usage)
    assert ending(project.run(manifests(server, prices=prices, budget=budget))) == (3, "error", "SpendingUnknown")
    assert len(server.calls) <= 2 * 8


def test_judges_count_and_recorded_answers_do_not(project, server):
    *others, _, gate, run = manifests(server, 200, target={"recorded": {}}, budget={"tokens": 300})
    judge = manifest("Evaluator", "check", judge={"provider": "llm", "model": "m", "rubric": "Is it right?"})
    server.reply = lambda _: chat('{"reason": "yes", "passed": true}')
    ran = project.run([*others, judge, gate, run])
    assert ran.status["conditions"][0]["reason"] == "BudgetExceeded"
    assert 20 < len(server.calls) <= 21 + 2 * 8
