import asyncio
import json

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from evalops.errors import MeasurementError
from evalops.providers.streams import join_stream
from tests.scripted_server import events
from tests.targets.live import only, run_on, service, stored


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}], "usage": None}


def part(index, arguments, name=None):
    return {"index": index, "id": name and f"call-{index}", "function": {"name": name, "arguments": arguments}}


def typed(kind, **fields):
    return kind, {"type": kind, **fields}


OPENAI = [
    chunk(role="assistant", reasoning_content="hm"),
    chunk(content="hel"),
    chunk(content="lo", tool_calls=[part(0, "", "refund")]),
    chunk(tool_calls=[part(0, '{"order": "1')]),
    chunk(tool_calls=[part(1, "{}", "close"), part(0, '001"}')]),
    chunk("tool_calls"),
    {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}},
    "[DONE]",
]
ANTHROPIC = [
    typed("message_start", message={"content": [], "usage": {"input_tokens": 7, "output_tokens": 1}}),
    typed("ping"),
    typed("content_block_start", index=0, content_block={"type": "thinking", "thinking": ""}),
    typed("content_block_delta", index=0, delta={"type": "thinking_delta", "thinking": "hm"}),
    typed("content_block_start", index=1, content_block={"type": "text", "text": ""}),
    typed("content_block_delta", index=1, delta={"type": "text_delta", "text": "hel"}),
    typed("content_block_delta", index=1, delta={"type": "text_delta", "text": "lo"}),
    typed("content_block_start", index=2, content_block={"type": "tool_use", "id": "a", "name": "refund", "input": {}}),
    typed("content_block_delta", index=2, delta={"type": "input_json_delta", "partial_json": '{"order": "1'}),
    typed("content_block_delta", index=2, delta={"type": "input_json_delta", "partial_json": '001"}'}),
    typed("content_block_start", index=3, content_block={"type": "tool_use", "id": "b", "name": "close", "input": {}}),
    typed("content_block_delta", index=3, delta={"type": "input_json_delta", "partial_json": ""}),
    typed("message_delta", delta={"stop_reason": "tool_use"}, usage={"output_tokens": 3, "input_tokens": None}),
    typed("message_stop"),
]
CALLS = [{"name": "refund", "arguments": {"order": "1001"}}, {"name": "close", "arguments": {}}]
PLAIN = [
    {"type": "reasoning", "delta": "hm"},
    {"delta": "hel"},
    ("status", "searching"),
    {"delta": "lo"},
    ("usage", {"inputTokens": 7, "outputTokens": 3}),
    ("done", {"text": "hello", "trace": {"toolCalls": CALLS, "reasoning": "hm"}}),
]


def streamed(project, server, reply, **provider):
    server.replies(reply)
    run_on(project, server.provider(**provider), service(stream=True), execution={"retries": 1, "caseTimeout": "5s"})
    return only(project)


@pytest.mark.parametrize("stream", [OPENAI, ANTHROPIC, PLAIN])
def test_text_and_split_tool_calls_are_assembled(project, server, stream):
    result = streamed(project, server, events(*stream))
    assert (result["output"], result["trace"]["reasoning"]) == ("hello", "hm")
    assert result["trace"]["toolCalls"] == [call | {"result": None} for call in CALLS]
    assert result["usage"] == {"inputTokens": 7, "outputTokens": 3}


@pytest.mark.parametrize(
    "stream",
    [
        ["hel", "lo", "[DONE]"],
        ['"hel"', '"lo"', ("end", "")],
        [{"output": "hel"}, {"output": "lo"}, "[DONE]"],
        [{"response": "hel", "done": False}, {"response": "lo", "done": True}],
        [{"token": "hel"}, {"token": "lo"}, {"output": "hello", "passed": False}, "[DONE]"],
    ],
)
def test_plain_deltas(project, server, stream):
    assert streamed(project, server, events(*stream))["outcome"] == "passed"


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (events(*OPENAI[:3]), "closed early"),
        (events(*OPENAI[:5])[:-20], "closed early"),
        (events(*ANTHROPIC[:-1]), "closed early"),
        (events("hello"), "closed early"),
        (events(*OPENAI[:3], {"error": {"message": "overloaded"}}, "[DONE]"), "overloaded"),
        (events(*ANTHROPIC[:7], typed("error", error={"type": "overloaded_error"}), ANTHROPIC[-1]), "overloaded"),
        (events("hello", ("error", "it broke"), "[DONE]"), "it broke"),
        (events("[DONE]"), "fields.output"),
        (b'{"output": "hello"}', "no server-sent events"),
    ],
)
def test_a_broken_stream_is_an_error(project, server, body, said):
    result = streamed(project, server, body)
    assert result["outcome"] == "error"
    assert said in result["error"]


@pytest.mark.parametrize(("finished", "outcome"), [(True, "passed"), (False, "error")])
def test_a_connection_that_stays_open_or_breaks(project, server, finished, outcome):
    async def reply(call):
        response = web.StreamResponse()
        await response.prepare(call.request)
        await response.write(events(*(OPENAI if finished else OPENAI[:3])))
        await asyncio.sleep(30 if finished else 0.01)
        call.request.transport.abort()
        return response

    assert streamed(project, server, reply)["outcome"] == outcome


def test_a_credential_in_pieces_is_kept_nowhere(project, server, monkeypatch):
    monkeypatch.setenv("KEY", "sk-0123456789abcdef")
    result = streamed(project, server, events("sk-01234", "56789abcdef", "[DONE]"), credential={"env": "KEY"})
    assert result["output"] == "[credential]"
    assert "56789abcdef" not in stored(project)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text(min_size=1), min_size=1), st.sampled_from(["\n", "\r\n", "\r"]), st.data())
def test_any_text_survives_and_no_prefix_passes_for_the_whole(pieces, newline, data):
    text = events(*(chunk(content=piece) for piece in pieces), newline=newline)
    whole = json.loads(join_stream(b": comment\n" + text + events("[DONE]", newline=newline)))
    assert whole["choices"][0]["message"]["content"] == "".join(pieces)
    with pytest.raises(MeasurementError):
        join_stream(text[: data.draw(st.integers(0, len(text)))])
