import json

import pytest

from tests.project import evaluation
from tests.scripted_server import chat, refuse, tool_call
from tests.targets.live import model, only, run_on, service

TALK = [
    {"id": "talk", "turns": [{"input": "one", "expected": "1"}, {"input": "two", "expected": "2"}], "expected": "2"}
]
SEEN = "{{ [input, context, messages, turn, conversationId] | tojson }}"


def said(*texts):
    return [{"role": "assistant" if n % 2 else "user", "content": text} for n, text in enumerate(texts)]


def test_a_model_hears_its_own_history_and_tool_calls(project, server):
    calling = chat(None, "tool_calls", tool_calls=[tool_call("find", {})])
    server.replies(calling, chat("<think>hm</think>1"), chat("2"))
    target = model(system="Count.", prompt="{{ turn }}: {{ input }}", tools=[{"name": "find", "result": "found"}])
    assert run_on(project, server.provider(), target, TALK).code == 0
    sent = server.calls[-1].body["messages"]
    assert [message["content"] for message in sent] == ["Count.", "0: one", None, "found", "1", "1: two"]
    result = only(project)
    assert result["trace"]["messages"] == [*sent, {"role": "assistant", "content": "2"}]
    assert (len(result["trace"]["toolCalls"]), result["trace"]["reasoning"]) == (1, "hm")
    assert result["usage"] == {"inputTokens": 30, "outputTokens": 15}


def test_each_run_case_and_trial_is_a_conversation_of_its_own(project, server):
    server.reply = lambda call: {"output": str(call.body["turn"] + 1)}
    for _ in range(2):
        assert run_on(project, server.provider(), service(), [*TALK, TALK[0] | {"id": "b"}], repeats=2).code == 0
    talks = {}
    for call in server.calls:
        talks.setdefault(call.body["conversationId"], []).append(call.body["messages"])
    assert list(talks.values()) == [[said("one"), said("one", "1", "two")]] * 8


@pytest.mark.parametrize("cumulative", [False, True])
def test_the_turns_of_an_agent_add_up(project, server, cumulative):
    def reply(call):
        turn = call.body["turn"]
        turns = range(turn + 1) if cumulative else [turn]
        messages = [message for n in turns for message in said(("one", "two")[n], str(n + 1))]
        trace = {
            "messages": messages,
            "toolCalls": [f"tool{n}" for n in turns],
            "initialState": turn,
            "state": turn + 1,
        }
        return {"output": str(turn + 1), "trace": trace, "usage": {"inputTokens": 5, "cost": turn or None}}

    server.reply = reply
    run_on(project, server.provider(), service(), TALK)
    trace = only(project)["trace"]
    assert [call["name"] for call in trace["toolCalls"]] == ["tool0", "tool1"]
    assert (trace["messages"], trace["initialState"], trace["state"]) == (said("one", "1", "two", "2"), 0, 2)
    assert only(project)["usage"] == {"inputTokens": 10}


def test_a_turn_without_a_trace_leaves_the_tool_calls_unknown(project, server):
    server.replies({"output": "1"}, {"output": "2", "trace": {"toolCalls": []}})
    checks = [{"type": "toolCalls", "value": ["delete"], "match": "none"}]
    assert run_on(project, server.provider(), service(), TALK, checks=checks).code == 3


def test_a_turn_that_errs_is_named(project, server):
    server.replies(chat("2"), refuse(400))
    assert run_on(project, server.provider(), model(), TALK).code == 3
    assert only(project)["error"].startswith("turn 1: ")


@pytest.mark.parametrize("kind", ["model", "service", "templated", "container", "python"])
def test_a_target_is_sent_only_what_it_may_see(project, server, request, kind):
    hidden = {"expected": "HIDDEN", "note": "HIDDEN", "tags": ["HIDDEN"], "scenario": "HIDDEN", "output": "HIDDEN"}
    turns = [{"input": "SHOWN", "expected": "HIDDEN"}] * 2
    rows = [{"id": "HIDDEN-1", "input": "SHOWN", **hidden}, {"id": "HIDDEN-2", "turns": turns, **hidden}]
    project.write(
        "agent.py", "def answer(input, context, messages, turn, conversation_id):\n print(locals())\n return ''"
    )
    server.replies(chat("fine"))
    if kind == "container":
        request.getfixturevalue("in_pod")
    target = {
        "model": model(system=SEEN),
        "service": service(),
        "templated": service(body=SEEN),
        "container": {"container": {"image": "agent", "port": int(server.url.rpartition(":")[2])}},
        "python": {"python": {"function": "agent.py:answer"}},
    }[kind]
    ran = run_on(project, server.provider(), target, rows, execution={"concurrency": 1})
    heard = [json.dumps([call.body, call.request.path_qs, dict(call.request.headers)]) for call in server.calls]
    heard = heard or ran.err.splitlines()
    assert [("SHOWN" in line, "HIDDEN" in line) for line in heard] == [(True, False)] * 3


@pytest.mark.parametrize(
    "target",
    [
        model(prompt="{{ expected }}"),
        model(tools=[{"name": "peek", "result": "{{ case.metadata }}"}]),
        service(body={"a": ["{{ expected }}"]}),
        service(path="/{{ case.id }}"),
    ],
)
def test_a_template_that_asks_for_more_is_refused(project, server, target):
    ran = project.run([server.provider(), *evaluation(TALK, target=target)])
    assert (ran.code, "cannot see" in ran.err) == (2, True)
