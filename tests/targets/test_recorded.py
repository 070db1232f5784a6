import json

import pytest

from tests.project import evaluation, manifest
from tests.scripted_server import chat, refuse, tool_call
from tests.targets.live import echoes, model, run_on


def rescore(project, rows, *extra, **run):
    *shared, again = evaluation(rows, target={"recorded": {"run": "candidate"}}, **run)
    again["metadata"]["name"] = "again"
    return project.run([*shared, *extra, again])


def test_rescoring_calls_nothing_and_inherits_the_candidate(project, server):
    server.reply = lambda call: chat(f"<think>hm</think>{call.prompt}!")
    assert run_on(project, server.provider(), model(), echoes(3), repeats=2, components={"prompt": "v1"}).code == 1
    ran = rescore(project, echoes(3), checks=[{"type": "contains"}])
    assert (ran.code, ran.status["summary"]["passed"], len(server.calls)) == (0, 6, 6)
    pinned = ran.get("GateResult")["spec"]
    assert pinned["components"] == {"prompt": "v1"}
    assert "small" in json.dumps(pinned["target"])

    def answers(run):
        fields = ("output", "trace", "usage", "latency")
        return {(row["caseId"], row["trial"]): [row[field] for field in fields] for row in project.results(run)}

    assert answers("again") == answers("candidate")


def test_an_errored_edited_or_new_case_has_no_answer_to_rescore(project, server):
    server.reply = lambda call: refuse(400) if call.prompt == "say 0" else chat(call.prompt)
    run_on(project, server.provider(), model(), echoes(3))
    rows = echoes(4)
    rows[1]["input"] = "edited"
    assert rescore(project, [row | {"output": row["expected"]} for row in rows]).code == 3
    outcomes = {row["caseId"]: row["outcome"] for row in project.results("again")}
    assert outcomes == {"c0": "error", "c1": "error", "c2": "passed", "c3": "error"}


@pytest.mark.parametrize(("first", "code"), [("1", 0), ("wrong", 1)])
def test_each_turn_is_judged_alike_live_and_rescored(project, server, first, code):
    server.replies(chat(None, "tool_calls", tool_calls=[tool_call("find", {})]), chat(first), chat("2"))
    rows = [{"id": "talk", "turns": [{"input": "one", "expected": "1"}, {"input": "two", "expected": "2"}]}]
    calls = {"type": "cel", "value": "size(trace.toolCalls) == (input == 'one' ? 1 : 0)"}
    each = manifest("Evaluator", "each", checks=[{"type": "equals"}, calls], eachTurn=True)
    target = model(tools=[{"name": "find", "result": "found"}])
    live = project.run([server.provider(), each, *evaluation(rows, target=target, evaluators=["each"])])
    assert live.code == code, live.err
    assert rescore(project, rows, each, evaluators=["each"]).code == code


def test_tau_bench_episodes_yield_each_tool_call_with_its_own_result(project, shared_data):
    file = shared_data / "tau-bench/gpt-4o-airline.json"
    fields = {"id": "task_id", "trace": "traj", "input": "{{ row.traj[1].content }}"}
    _, *rest = evaluation([], checks=[{"type": "cel", "value": "size(trace.messages) > 1"}])
    ran = project.run([manifest("Dataset", "cases", source={"file": str(file)}, fields=fields), *rest])
    assert ran.code == 0, ran.err
    calls = {(row["caseId"], row["trial"]): row["trace"]["toolCalls"] for row in project.results()}
    assert (len(calls), sum(map(len, calls.values()))) == (200, 1164)
    for episode in json.loads(file.read_text()):
        answered = [(message["name"], message["content"]) for message in episode["traj"] if message["role"] == "tool"]
        assert [(call["name"], call["result"]) for call in calls[str(episode["task_id"]), episode["trial"]]] == answered
