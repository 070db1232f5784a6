import pytest

from evalops.api.records import ToolCall, Trace, Usage
from evalops.transcripts import read_trace, read_usage


def calling(*calls):
    made = [{"id": call_id, "function": {"name": name, "arguments": arguments}} for call_id, name, arguments in calls]
    return {"role": "assistant", "content": None, "tool_calls": made}


def result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def test_each_call_gets_its_own_result_when_ids_are_used_again():
    messages = [
        calling(("a", "unanswered", "{}")),
        calling(("a", "find", '{"id": 1}'), ("b", "book", '{"cut'), ("a", "find", '{"id": 2}')),
        *(result("b", "booked"), result("a", "one"), result("a", "two")),
    ]
    assert read_trace(messages) == Trace(
        messages,
        [
            ToolCall("unanswered", {}),
            ToolCall("find", {"id": 1}, "one"),
            ToolCall("book", '{"cut', "booked"),
            ToolCall("find", {"id": 2}, "two"),
        ],
    )


def test_calls_in_other_spellings_are_not_overlooked():
    messages = [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "refund", "input": {"n": 1}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "done"}]},
        {"role": "assistant", "function_call": {"name": "close", "arguments": "{}"}},
        {"role": "function", "name": "close", "content": "closed"},
    ]
    assert read_trace(messages).tool_calls == [ToolCall("refund", {"n": 1}, "done"), ToolCall("close", {}, "closed")]


def test_no_calls_differs_from_no_report():
    assert read_trace([{"role": "assistant", "content": "hi"}]).tool_calls == []
    assert read_trace([]).tool_calls is None
    assert read_trace({"retrieved": ["a"], "initial_state": 1}) == Trace(retrieved=["a"], initial_state=1)
    assert read_trace({"toolCalls": [{"name": "a", "result": 0}]}).tool_calls == [ToolCall("a", None, 0)]


@pytest.mark.parametrize(
    "value",
    ["text", [1], [{"content": "no role"}], {"steps": []}, {"toolCalls": [{}]}, {"messages": {}}, {"retrieved": "a"}],
)
def test_nonsense_is_no_trace(value):
    with pytest.raises(ValueError, match=r"trace|message|call"):
        read_trace(value)


def test_usage_is_read_in_each_spelling():
    assert read_usage({"inputTokens": 3, "outputTokens": 4, "cost": 1}) == Usage(3, 4, 1.0)
    assert read_usage({"prompt_tokens": 3, "prompt_tokens_details": {"cached_tokens": 2}}) == Usage(3)
    assert read_usage({"input_tokens": 3, "cache_read_input_tokens": 2, "output_tokens": 0}) == Usage(5, 0)


@pytest.mark.parametrize("value", [7, {"tokens": 1}, {"cost": "1"}, {"cost": float("nan")}, {"inputTokens": 1.5}])
def test_nonsense_is_no_usage(value):
    with pytest.raises(ValueError, match=r"usage|number"):
        read_usage(value)
