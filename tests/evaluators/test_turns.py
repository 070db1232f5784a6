import json

from tests.evaluators.scoring import judge, outcomes, results, says, score, section, suite
from tests.project import manifest
from tests.scripted_server import chat

ECHO = {"model": {"provider": "llm", "name": "echo"}}
EQUALS = {"checks": [{"type": "equals"}]}


def conversation(*expected, **case):
    turns = [{"input": said, "expected": wanted} for said, wanted in zip("ab", expected, strict=True)]
    return {"input": None, "turns": turns, **case}


ROWS = [
    conversation("a", "b"),
    conversation("x", "b"),
    conversation(None, "b"),
    conversation("a", None, expected="b"),
    conversation(None, "x"),
    {"input": "c", "expected": "c"},
]
EACH = ["passed", "failed", "error", "passed", "failed", "passed"]


def test_by_default_the_last_turn_is_judged(project, server):
    checks = [{"type": "equals"}, {"type": "equals", "value": "{{ input }}"}]
    found = score(project, ROWS, {"checks": checks}, server.provider(), target=ECHO)
    assert outcomes(found) == ["passed"] * 4 + ["failed", "passed"]


def test_each_turn_live_and_rescored(project, server):
    again = manifest(
        "EvalRun", "again", datasets=["cases"], evaluators=["it"], target={"recorded": {"run": "candidate"}}
    )
    project.run(suite(project, ROWS, EQUALS | {"eachTurn": True}, server.provider(), again, target=ECHO))
    assert outcomes(results(project)) == outcomes(results(project, "again")) == EACH
    (second,) = results(project)[1]["evaluations"]
    assert "usage" not in second
    assert (second["score"], second["reason"]) == (0.5, "turn 1: equals: 'a' is not 'x'")


def test_each_turn_never_passes_on_turns_or_calls_that_it_cannot_see(project):
    said = [{"role": role, "content": text} for text in "ab" for role in ("user", "assistant")]
    traces = [{"messages": said}, {"messages": said, "toolCalls": ["refund"]}, {"messages": said[2:]}]
    traces.append({"messages": [*said, {"role": "assistant", "tool_calls": [7]}], "toolCalls": []})
    evaluator = {"checks": [{"type": "toolCalls", "value": "refund", "match": "none"}], "eachTurn": True}
    found = score(project, [conversation("a", "b", trace=trace) for trace in traces], evaluator)
    assert outcomes(found) == ["passed", "error", "error", "error"]


def test_a_judge_sees_the_conversation_so_far(project, server):
    server.reply = lambda call: says(passed=True) if call.body["model"] == "arbiter" else chat(call.prompt.upper())
    rows = [conversation(None, None, input="I am Ann.")]
    (found,) = score(project, rows, judge() | {"eachTurn": True}, server.provider(), target=ECHO)
    first, second = server.calls[2:]
    assert [section(first, name) for name in ("opening", "input", "answer")] == ["I am Ann.", "a", "A"]
    assert json.loads(section(second, "earlier-turns")) == [{"user": "a", "assistant": "A"}]
    assert (found["outcome"], found["usage"]["inputTokens"]) == ("passed", 20)


def test_pii_is_found_in_any_turn_and_each_turn_names_only_that_one(project, server):
    rows = [{"input": None, "turns": [{"input": said} for said in ("Hi", "ann@example.org", "Bye")]}]
    for each_turn, reason in (
        (False, "pii: found e-mail address (1)"),
        (True, "turn 2: pii: found e-mail address (1)"),
    ):
        (found,) = score(
            project, rows, {"checks": [{"type": "pii"}], "eachTurn": each_turn}, server.provider(), target=ECHO
        )
        assert (found["outcome"], found["reason"]) == ("failed", reason)
