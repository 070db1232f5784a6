import pytest

from tests.project import evaluation, manifest
from tests.scripted_server import chat

CASES = 2000
RUN = {"target": {"model": {"provider": "llm", "name": "m"}}, "execution": {"stopWhenBlocked": True, "concurrency": 4}}


def manifests(project, server, critical=(), **run):
    rows = (
        f'{{"id": "{n}", "input": "{n}", "expected": "ok", "risk": "{"critical" if n in critical else "low"}"}}\n'
        for n in range(CASES)
    )
    project.write("cases.jsonl", "".join(rows))
    dataset = manifest("Dataset", "cases", source={"file": "cases.jsonl"})
    return [server.provider(), dataset, *evaluation([], **RUN | run)[1:]]


def failing(server, wrong):
    server.calls.clear()
    server.reply = lambda call: chat("no" if int(call.prompt) in wrong else "ok")


def test_a_critical_failure_at_the_end_of_the_file_stops_the_run_at_its_start(project, server):
    failing(server, {CASES - 1})
    ran = project.run(manifests(project, server, critical={CASES - 1}, rules=[{"min": 0.5}]))
    assert (ran.code, ran.verdict["outcome"], ran.status["phase"]) == (1, "blocked", "Cancelled")
    assert ran.status["conditions"][0]["reason"] == "StoppedWhenBlocked"
    assert len(server.calls) < CASES / 10


@pytest.mark.parametrize("compared", [{}, {"baseline": {"run": "before"}}])
def test_cases_that_failed_before_run_first(project, server, compared):
    wrong = set(range(CASES - 5, CASES))
    failing(server, wrong)
    project.run(manifests(project, server, gates=[]), "--set", "metadata.name=before")
    failing(server, wrong)
    ran = project.run(manifests(project, server, rules=[{"metric": "failures", "max": 4}], **compared))
    assert ran.verdict["outcome"] == "blocked"
    assert len(server.calls) < CASES / 10


@pytest.mark.parametrize(
    ("wrong", "action", "outcome"),
    [(0, "block", "passed"), (200, "block", "passed"), (900, "requireApproval", "approvalRequired")],
)
def test_a_run_that_is_not_bound_to_block_goes_to_its_end(project, server, wrong, action, outcome):
    failing(server, set(range(wrong)))
    ran = project.run(manifests(project, server, rules=[{"min": 0.9, "action": action}]))
    assert (ran.verdict["outcome"], ran.status["phase"], len(server.calls)) == (outcome, "Completed", CASES)
