import pytest

from tests.model_server import MODEL
from tests.project import manifest
from tests.scripted_server import chat, tool_call
from tests.targets.live import ending, model, only, run_on

ORDER = {
    "name": "order",
    "description": "Finds an order.",
    "parameters": {"type": "object", "required": ["id"]},
    "result": {"id": "{{ arguments.id }}", "total": 14},
}


def calling(*calls, **options):
    return chat(None, "tool_calls", tool_calls=list(calls), **options)


@pytest.mark.parametrize(
    "reply",
    [
        chat("<think>hm</think>\nhello"),
        chat("hm\n</think>\nhello"),
        chat("hello", reasoning_content="hm"),
        chat("hello", reasoning="hm"),
    ],
)
@pytest.mark.parametrize("prompt", [None, "{{ input }}"])
def test_only_the_answer_is_scored(project, server, reply, prompt):
    server.replies(reply)
    assert run_on(project, server.provider(), model(prompt=prompt)).code == 0
    assert only(project)["trace"]["reasoning"] == "hm"


@pytest.mark.parametrize(
    ("reply", "output", "reason"),
    [(chat(None, refusal="No."), "No.", "content_filter"), (chat("<think>hello", "length"), "", "length")],
)
def test_a_refusal_or_a_cut_off_answer_is_an_output(project, server, reply, output, reason):
    server.replies(reply)
    assert run_on(project, server.provider()).code == 1
    assert (only(project)["output"], only(project)["trace"]["finishReason"]) == (output, reason)


def test_case_text_is_never_rendered(project, server):
    rows = [{"input": "{{ 6 * 7 }}", "context": {"who": "Ana"}, "expected": "Q: {{ 6 * 7 }}"}]
    assert (
        run_on(project, server.provider(), model(system="{{ context.who }}", prompt="Q: {{ input }}"), rows).code == 0
    )
    assert server.calls[0].body["messages"][0] == {"role": "system", "content": "Ana"}


@pytest.mark.parametrize("counted", [True, False])
def test_the_tool_loop_is_traced_and_summed(project, server, counted):
    server.replies(calling(tool_call("order", {"id": 7}), usage=counted and (100, 20)), chat("hello"))
    provider = server.provider(prices={"small": {"input": 1, "output": 2}})
    assert run_on(project, provider, model(tools=[ORDER])).code == 0
    sent = server.calls[1].body
    assert sent["tools"] == [{"type": "function", "function": {k: v for k, v in ORDER.items() if k != "result"}}]
    assert sent["messages"][-1] == {"role": "tool", "tool_call_id": "call-1", "content": '{"id":7,"total":14}'}
    result = only(project)
    assert result["trace"]["toolCalls"] == [{"name": "order", "arguments": {"id": 7}, "result": {"id": 7, "total": 14}}]
    assert [message["role"] for message in result["trace"]["messages"]] == ["user", "assistant", "tool", "assistant"]
    total = {"inputTokens": 110, "outputTokens": 25, "cost": pytest.approx(160e-6)}
    assert result.get("usage") == (total if counted else None)


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (tool_call("order", '{"id": '), "not a valid JSON object"),
        (tool_call("order", {}), "required"),
        (tool_call("delete", {}), "no tool named delete"),
    ],
)
def test_the_model_is_told_of_its_mistakes(project, server, call, told):
    server.replies(calling(call), chat("hello"))
    assert run_on(project, server.provider(), model(tools=[ORDER])).code == 0
    assert told in server.calls[1].prompt
    assert only(project)["trace"]["toolCalls"][0]["name"] == call["function"]["name"]


def test_a_tool_template_that_fails_is_an_error(project, server):
    server.replies(calling(tool_call("order", {"id": 1})), chat("hello"))
    run_on(project, server.provider(), model(tools=[ORDER | {"result": "{{ arguments.typo }}"}]))
    assert only(project)["error"].startswith("the tool order: template")


def test_a_bad_tool_schema_stops_the_run_before_any_call(project, server):
    for schema in ({"type": "thing"}, {"$ref": f"{server.url}/schema.json"}):
        ran = run_on(project, server.provider(), model(tools=[ORDER | {"parameters": schema}]))
        assert "not a JSON Schema" in ending(ran)
    assert server.calls == []


def test_max_turns_ends_a_loop(project, server):
    server.replies(calling(tool_call("order", {"id": 1})))
    assert run_on(project, server.provider(), model(tools=[ORDER], maxTurns=3)).code == 1
    trace = only(project)["trace"]
    assert (len(server.calls), len(trace["toolCalls"]), trace["finishReason"]) == (3, 3, "max_turns")


def test_calls_of_tools_offered_through_parameters_are_not_overlooked(project, server):
    server.replies(calling(tool_call("delete", {})))
    checks = [{"type": "toolCalls", "value": ["delete"], "match": "none"}]
    assert run_on(project, server.provider(), model(parameters={"tools": []}), checks=checks).code == 1


def test_a_real_model(project, model_server):
    provider = manifest("Provider", "llm", protocol="openai", url=model_server)
    rows = [{"input": "Name a colour."}, {"turns": ["Hello.", "Name a fruit."]}]
    target = model(name=MODEL, parameters={"max_tokens": 6})
    ran = run_on(project, provider, target, rows, checks=[{"type": "regex", "value": r"\w"}])
    assert ran.code == 0, ran.out
    assert all(r["usage"]["inputTokens"] > 5 and 0 < r["usage"]["outputTokens"] <= 12 for r in project.results())
    body = {"model": MODEL, "messages": "{{ messages }}", "max_tokens": 6, "stream": True}
    target = {"service": {"provider": "llm", "path": "/chat/completions", "body": body, "stream": True}}
    assert run_on(project, provider, target, rows[:1], checks=[{"type": "regex", "value": r"\w"}]).code == 0
