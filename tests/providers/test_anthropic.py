import pytest

from tests.project import evaluation, manifest
from tests.scripted_server import anthropic
from tests.targets.live import HELLO, model, only, run_on

LIMIT = {"max_tokens": 100}


@pytest.mark.parametrize("base", ["", "/v1/"])
def test_a_request_and_its_reply(project, server, monkeypatch, base):
    monkeypatch.setenv("KEY", "the-key")
    thinking = {"type": "thinking", "thinking": "hm", "signature": "s"}
    server.replies(anthropic(thinking, "hel", "lo", cache_read_input_tokens=100, cache_creation_input_tokens=20))
    provider = server.provider(protocol="anthropic", url=server.url + base, credential={"env": "KEY"})
    assert run_on(project, provider, model(system="Be brief.", parameters=LIMIT)).code == 0
    (call,) = server.calls
    assert call.body == {
        "model": "small",
        "max_tokens": 100,
        "system": "Be brief.",
        "messages": [{"role": "user", "content": "hello"}],
    }
    headers = call.request.headers
    assert (call.request.path, headers["x-api-key"], headers.get("Authorization")) == ("/v1/messages", "the-key", None)
    assert headers["anthropic-version"]
    result = only(project)
    assert result["usage"] == {"inputTokens": 130, "outputTokens": 5}
    assert (result["trace"]["reasoning"], result["trace"]["finishReason"]) == ("hm", "stop")


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("refusal", "content_filter"), ("max_tokens", "length"), ("model_context_window_exceeded", "length")],
)
def test_a_refusal_or_a_cut_off_answer_is_an_output(project, server, theirs, ours):
    server.replies(anthropic("hel", stop_reason=theirs))
    run_on(project, server.provider(protocol="anthropic"), model(parameters=LIMIT))
    result = only(project)
    assert (result["outcome"], result["output"], result["trace"]["finishReason"]) == ("failed", "hel", ours)


@pytest.mark.parametrize("thinking", [[], [{"type": "thinking", "thinking": "hm", "signature": "s"}]])
def test_the_tool_loop(project, server, thinking):
    uses = [{"type": "tool_use", "id": f"t{n}", "name": "order", "input": {"id": n}} for n in (1, 2)]
    server.replies(anthropic(*thinking, *uses, stop_reason="tool_use"), anthropic("hello"))
    tools = [{"name": "order", "result": "order {{ arguments.id }}"}]
    assert run_on(project, server.provider(protocol="anthropic"), model(parameters=LIMIT, tools=tools)).code == 0
    sent = server.calls[1].body
    assert sent["tools"] == [{"name": "order", "input_schema": {"type": "object"}}]
    results = [{"type": "tool_result", "tool_use_id": f"t{n}", "content": f"order {n}"} for n in (1, 2)]
    assert sent["messages"][1:] == [
        {"role": "assistant", "content": [*thinking, *uses]},
        {"role": "user", "content": results},
    ]
    assert only(project)["trace"]["toolCalls"][1] == {"name": "order", "arguments": {"id": 2}, "result": "order 2"}


def test_chat_messages_are_translated(project, server):
    server.replies(anthropic("hello"))
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    said = [{"role": "system", "content": "two"}, {"role": "user", "content": [picture]}]
    target = model(system="one", parameters=LIMIT)
    run_on(project, server.provider(protocol="anthropic"), target, [{"input": said, "expected": "hello"}])
    sent = server.calls[0].body
    assert [block["text"] for block in sent["system"]] == ["one", "two"]
    source = {"type": "base64", "media_type": "image/png", "data": "AAAA"}
    assert sent["messages"] == [{"role": "user", "content": [{"type": "image", "source": source}]}]


def test_a_judge_needs_max_tokens_too(project, server):
    judge = manifest("Evaluator", "judge", judge={"provider": "llm", "model": "small", "rubric": "Is it polite?"})
    ran = project.run([server.provider(protocol="anthropic"), judge, *evaluation(HELLO, evaluators=["judge"])])
    assert (ran.code, server.calls) == (2, [])
    assert "max_tokens" in ran.err
