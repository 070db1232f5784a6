import random

import pytest

from tests.project import evaluation, manifest

RISKS = ("low", "medium", "high", "critical")
ROWS = [{"id": f"c{n}", "input": "q", "expected": "a", "output": "a", "risk": RISKS[n % 4]} for n in range(400)]


def selected(project, rows=ROWS, *options, **run):
    ran = project.run(evaluation(rows, **run), *options)
    assert ran.status["phase"] == "Completed", ran.err
    return {row["caseId"] for row in project.results()}


def test_a_limit_keeps_the_same_cases_whatever_their_order_and_grows_by_adding(project):
    ten = selected(project, select={"limit": 10})
    assert len(ten) == 10
    assert ten == selected(project, random.Random(1).sample(ROWS, len(ROWS)), "--limit", "10")
    assert ten < selected(project, select={"limit": 11})


def test_where_applies_before_the_limit(project):
    kept = selected(project, ROWS, "--where", "case.risk == 'high'", "--limit", "30")
    assert len(kept) == 30
    assert {int(case_id[1:]) % 4 for case_id in kept} == {2}


def test_a_sample_keeps_each_rate(project):
    kept = selected(project, select={"sample": {"by": "risk", "rates": {"critical": 1, "high": 0.3}}})
    counts = [sum(int(case_id[1:]) % 4 == risk for case_id in kept) for risk in range(4)]
    assert (counts[0], counts[1], counts[3]) == (0, 0, 100)
    assert 18 <= counts[2] <= 42


def test_a_limit_counts_cases_not_recorded_trials(project):
    trials = [{**row, "trial": trial} for row in ROWS[:20] for trial in range(3)]
    assert len(selected(project, trials, select={"limit": 5})) == 5
    assert len(project.results()) == 15


def test_a_run_that_selects_passes_no_gate(project):
    assert project.run(evaluation(ROWS[:4]), "--limit", "100").verdict["outcome"] == "blocked"


@pytest.mark.parametrize(("where", "said"), [("false", "select keeps none"), ("case.metadata.x == 1", "on case c0")])
def test_a_selection_that_is_empty_or_fails_is_bad_input(project, where, said):
    ran = project.run(evaluation(ROWS[:4], select={"where": where}))
    assert (ran.code, ran.verdict["outcome"]) == (2, "error")
    assert said in ran.err


def test_only_approved_cases_run(project):
    states = ("approved", "drafted", "quarantined", "retired")
    assert selected(project, [{**row, "state": state} for row, state in zip(ROWS, states, strict=False)]) == {"c0"}


def test_risky_cases_run_first(project):
    project.run(evaluation(ROWS[:8], execution={"concurrency": 1}))
    assert [row["risk"] for row in project.results()][::2] == ["critical", "high", "medium", "low"]


def test_ids_are_scoped_by_dataset(project):
    more = manifest("Dataset", "more", source={"inline": ROWS[:3]})
    assert project.run([more, *evaluation(ROWS[:3], datasets=["cases", "more"])]).status["summary"]["cases"] == 6


@pytest.mark.parametrize("shards", [3, 7, 50])
def test_the_number_of_shards_changes_nothing(project, shards):
    rows = [{**row, "output": "ab"[n % 3 == 0]} for n, row in enumerate(ROWS[:20])]
    one, many = (project.run(evaluation(rows, execution={"shards": count})) for count in (1, shards))
    assert one.status["summary"] == many.status["summary"]
    assert one.verdict["rules"] == many.verdict["rules"]
