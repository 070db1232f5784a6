"""What a target did, as steps in order. Any part of a trace may be absent, or of a shape that nobody foresaw."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from evalops.api.records import Answer, Case, Trace

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "result"}


class Step(NamedTuple):
    kind: str  # system, user, assistant, call, result, reasoning, retrieved, state or other
    title: str
    content: Any


def steps_of(case: Case, answer: Answer | None) -> Iterator[Step]:
    """None if there is nothing to show beyond the input and the output."""
    if answer is None or not (answer.trace or answer.turns):
        return
    trace = answer.trace or Trace()
    if trace.initial_state is not None:
        yield Step("state", "State before", trace.initial_state)
    if trace.messages:
        yield from _messages(trace.messages)
        if not any(message.get("tool_calls") for message in trace.messages):
            yield from _calls(trace)
        yield from _workings(trace)
        if answer.output and trace.messages[-1].get("role") != "assistant":
            yield Step("assistant", "Output", answer.output)
    elif answer.turns and len(answer.turns) == len(case.turns):
        for turn, reply in zip(case.turns, answer.turns, strict=True):
            yield from _exchange(turn.input, reply)
    else:
        yield from _exchange(case.input, answer)
    if trace.state is not None:
        yield Step("state", "State after", trace.state)


def _exchange(asked: Any, answer: Answer) -> Iterator[Step]:
    if asked is not None:
        yield Step("user", "User", asked)
    if answer.trace:
        yield from _calls(answer.trace)
        yield from _workings(answer.trace)
    if answer.output is not None:
        yield Step("assistant", "Assistant", answer.output)


def _calls(trace: Trace) -> Iterator[Step]:
    for call in trace.tool_calls or ():
        yield Step("call", call.name, call.arguments)
        if call.result is not None:
            yield Step("result", call.name, _parsed(call.result))


def _workings(trace: Trace) -> Iterator[Step]:
    if trace.retrieved:
        yield Step("retrieved", "Retrieved", trace.retrieved)
    if trace.reasoning:
        yield Step("reasoning", "Reasoning", trace.reasoning)


def _messages(messages: list[dict[str, Any]]) -> Iterator[Step]:
    called: dict[str, str] = {}
    for message in messages:
        role, content, calls = str(message.get("role")), message.get("content"), message.get("tool_calls")
        if role == "tool":
            name = message.get("name") or called.get(str(message.get("tool_call_id")), "tool")
            yield Step("result", str(name), _parsed(content))
        elif content or not calls:
            yield Step(_ROLES.get(role, "other"), role.capitalize(), content)
        for call in calls if isinstance(calls, list) else ():
            if isinstance(call, dict) and isinstance(function := call.get("function", call), dict):
                name = called[str(call.get("id"))] = str(function.get("name"))
                yield Step("call", name, _parsed(function.get("arguments")))


def _parsed(value: Any) -> Any:
    """JSON that came as text stays as it was written, apart from its layout."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(value, type=msgspec.Raw)
    return value
