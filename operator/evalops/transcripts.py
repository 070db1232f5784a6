"""Traces and token counts, as recorded in a file or reported by an agent. Nonsense raises ValueError."""

import re
from typing import Any

import msgspec

from evalops.api.records import ToolCall, Trace, Usage
from evalops.text import quote

_TRACE_FIELDS = {name.replace("_", ""): name for name in Trace.__struct_fields__}
_ABOUT_TOOLS = re.compile("tool|function", re.IGNORECASE)
_KNOWN_KEYS = {"role", "content", "tool_calls", "toolCalls", "function_call", "tool_call_id", "tools"}
_EPISODE_END = "###STOP###"  # with which tau-bench's simulated user leaves, expecting no answer
_INPUT_TOKENS = ("inputTokens", "input_tokens", "prompt_tokens", "promptTokens")
_OUTPUT_TOKENS = ("outputTokens", "output_tokens", "completion_tokens", "completionTokens")
# Anthropic counts these beside `input_tokens`, where OpenAI counts them within.
_CACHED_TOKENS = ("cache_read_input_tokens", "cache_creation_input_tokens")
_USAGE_FIELDS = {*_INPUT_TOKENS, *_OUTPUT_TOKENS, "cost", "total_tokens", "totalTokens"}


def read_trace(value: Any) -> Trace:
    """Our own object, or just OpenAI chat messages. Unless tool calls are given, they follow from the messages."""
    if isinstance(value, list):
        value = {"messages": value}
    if not isinstance(value, dict):
        raise ValueError(f"a trace is an object or a list of chat messages, not {quote(value)}")
    given = {name: item for key, item in value.items() if (name := _TRACE_FIELDS.get(key.replace("_", "").lower()))}
    if value and not given:
        known = ", ".join(Trace.__struct_encode_fields__)
        raise ValueError(f"a trace has some of {known}, and this has only {quote(list(value))}")
    for name, kind in (("retrieved", list), ("reasoning", str), ("finish_reason", str)):
        if not isinstance(given.get(name), kind | None):
            raise ValueError(f"a trace's {name} must be {'a list' if kind is list else 'text'}: {quote(given[name])}")
    trace = Trace(**given)
    if trace.messages is not None:
        for message in _listed(trace.messages, "messages"):
            if not isinstance(message, dict) or not isinstance(message.get("role"), str):
                raise ValueError(f"a chat message is an object with a role, not {quote(message)}")
    if trace.tool_calls is not None:
        trace.tool_calls = [_tool_call(call) for call in _listed(trace.tool_calls, "toolCalls")]
    elif trace.messages and not any(map(hides_calls, trace.messages)):
        trace.tool_calls = _calls_in(trace.messages)
    return trace


def last_reply(messages: list[dict[str, Any]]) -> str | None:
    """What the assistant last said in answer to the user. An earlier turn's words are no answer to a later one."""
    if messages and messages[-1]["role"] == "user" and _EPISODE_END in str(messages[-1].get("content")):
        messages = messages[:-1]
    for message in reversed(messages):
        content, blocks = message.get("content"), _blocks(message.get("content"))
        if message["role"] == "user" and not any(block.get("type") == "tool_result" for block in blocks):
            break
        text = "".join(str(block.get("text", "")) for block in blocks if block.get("type") in ("text", "output_text"))
        if message["role"] == "assistant" and (said := content if isinstance(content, str) else text):
            return said
    return None


def _blocks(content: Any) -> list[dict[str, Any]]:
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def hides_calls(message: dict[str, Any]) -> bool:
    """Whether it has calls in a form that is not read here. They are then unknown, which differs from none."""
    if message["role"] in ("tool", "function"):
        return False
    if message.keys() <= _KNOWN_KEYS and not isinstance(message.get("content"), list):
        return False
    unread = [each for each in _blocks(message.get("content")) if each.get("type") not in ("tool_use", "tool_result")]
    names = [key for key, value in message.items() if value and key not in _KNOWN_KEYS]
    names += [name for block in unread + _blocks(message.get("parts")) for name in (*block, str(block.get("type")))]
    return any(map(_ABOUT_TOOLS.search, names))


def _listed(value: Any, name: str) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError(f"a trace's {name} must be a list, not {quote(value)}")
    return value


def _tool_call(call: Any) -> ToolCall:
    if isinstance(call, str):
        return ToolCall(call)
    function = call.get("function", call) if isinstance(call, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise ValueError(f"a tool call is an object with a name, not {quote(call)}")
    arguments = next((function[key] for key in ("arguments", "args", "input") if key in function), None)
    return ToolCall(function["name"], _parsed(arguments), call.get("result"))


def _parsed(arguments: Any) -> Any:
    try:
        return msgspec.json.decode(arguments) if isinstance(arguments, str) else arguments
    except (msgspec.DecodeError, RecursionError):
        return arguments


def _calls_in(messages: list[dict[str, Any]]) -> list[ToolCall] | None:
    """Ids may be used again, so a result goes to the first unanswered call of the latest turn with its id."""
    calls: list[ToolCall] = []
    waiting: dict[str, list[ToolCall]] = {}
    answered = 0
    for message in messages:
        made, results = _calls_and_results(message)
        turn: dict[str, list[ToolCall]] = {}
        for call in made:
            calls.append(_tool_call(call))
            turn.setdefault(str(call.get("id") if isinstance(call, dict) else None), []).append(calls[-1])
        for call_id, same in turn.items():
            waiting[call_id] = same[::-1]
        for call_id, result in results:
            if unanswered := waiting.get(str(call_id)):
                unanswered.pop().result = result
        if (answered := answered + len(results)) > len(calls):  # so a call was made that the messages do not show
            return None
    return calls


def _calls_and_results(message: dict[str, Any]) -> tuple[list[Any], list[tuple[Any, Any]]]:
    """Anthropic's blocks and OpenAI's older `function_call` count too: an overlooked call would pass `match: none`."""
    content = message.get("content")
    if message["role"] in ("tool", "function"):
        return [], [(message.get("tool_call_id"), content)]
    made = list(_listed(message.get("tool_calls") or message.get("toolCalls") or [], "tool_calls"))
    made += [message["function_call"]] if message.get("function_call") else []
    if not (blocks := _blocks(content)):
        return made, []
    made += [block for block in blocks if block.get("type") == "tool_use"]
    results = [block for block in blocks if block.get("type") == "tool_result"]
    return made, [(block.get("tool_use_id"), block.get("content")) for block in results]


def read_usage(value: Any) -> Usage:
    """Token counts and cost, in our spelling, OpenAI's or Anthropic's."""
    if not isinstance(value, dict) or (value and _USAGE_FIELDS.isdisjoint(value)):
        raise ValueError(f"usage is an object with inputTokens, outputTokens or cost, not {quote(value)}")
    input_tokens = _tokens(value, *_INPUT_TOKENS)
    if input_tokens is not None and "input_tokens" in value and "prompt_tokens" not in value:
        input_tokens += sum(_tokens(value, key) or 0 for key in _CACHED_TOKENS)
    cost = value.get("cost")
    return Usage(input_tokens, _tokens(value, *_OUTPUT_TOKENS), None if cost is None else _amount(cost, "cost"))


def _tokens(usage: dict[str, Any], *spellings: str) -> int | None:
    for key in spellings:
        if (count := usage.get(key)) is not None:
            if not _amount(count, key).is_integer():
                raise ValueError(f"{key} must be a whole number, not {quote(count)}")
            return int(count)
    return None


def _amount(value: Any, name: str) -> float:
    if type(value) not in (int, float) or not 0 <= value < 2**53:
        raise ValueError(f"{name} must be a number from 0 up, not {quote(value)}")
    return float(value)
