"""Takes a live target through a case: one input, or each of its turns. Nothing else of the case reaches a target."""

from collections.abc import Awaitable, Callable
from itertools import pairwise
from typing import Any
from uuid import uuid4

from msgspec.structs import replace

from evalops.api.records import Answer, Case, Trace
from evalops.errors import MeasurementError
from evalops.providers.clock import Clock
from evalops.providers.usage import total_usage
from evalops.targets.reasoning import set_reasoning_aside
from evalops.text import as_text

Message = dict[str, Any]
Question = dict[str, Any]  # has each of TARGET_NAMES
Ask = Callable[[Question], Awaitable[Answer]]


def as_messages(said: Any) -> list[Message]:
    if said is None:
        raise MeasurementError("the case has no input")
    if isinstance(said, list) and said and all(isinstance(message, dict) and "role" in message for message in said):
        return list(said)
    return [{"role": "user", "content": as_text(said)}]


def opening(case: Case) -> list[Message]:
    """The `input` of a case that has turns too comes before the first of them."""
    return as_messages(case.input) if case.turns and case.input is not None else []


async def converse(case: Case, ask: Ask, clock: Clock) -> Answer:
    # Random, so that a conversation which is begun again after a kill does not meet its own remains.
    fixed = {"context": case.context, "conversationId": str(uuid4())}
    history = opening(case)
    answers: list[Answer] = []
    for number, said in enumerate([turn.input for turn in case.turns] or [case.input]):
        history = [*history, *as_messages(said)]
        before = clock.latency
        try:
            answer = await ask({"input": said, "messages": history, "turn": number, **fixed})
        except MeasurementError as error:
            if case.turns:
                error.args = (f"turn {number}: {error}",)
            raise
        answer.latency = clock.latency - before
        if not case.turns:
            return answer
        answers.append(set_reasoning_aside(answer))
        history = [*history, {"role": "assistant", "content": answer.output}]
    return _whole(case, answers, clock.latency)


def _whole(case: Case, answers: list[Answer], latency: float) -> Answer:
    traces = _own_parts([answer.trace or Trace() for answer in answers])
    messages = opening(case)
    for turn, answer, trace in zip(case.turns, answers, traces, strict=True):
        exchange = _exchange(turn.input, trace.messages or [], answer.output)
        messages = exchange if answer is answers[0] and _opens(exchange, messages) else messages + exchange
        answer.trace = answer.trace and replace(trace, messages=exchange)
    reported = [trace.tool_calls for trace in traces if trace.tool_calls is not None]
    retrieved = [trace.retrieved for trace in traces if trace.retrieved is not None]
    whole = Trace(
        messages,
        # A turn that did not report its calls may have made any.
        [call for calls in reported for call in calls] if len(reported) == len(traces) else None,
        retrieved[-1] if retrieved else None,  # rankings cannot be added up
        traces[0].initial_state,
        traces[-1].state,
        "\n".join(trace.reasoning for trace in traces if trace.reasoning) or None,
        traces[-1].finish_reason,
    )
    return Answer(answers[-1].output, whole, total_usage([answer.usage for answer in answers]), latency, answers)


def _opens(exchange: list[Message], messages: list[Message]) -> bool:
    return all(message in exchange for message in messages)


def _exchange(said: Any, reported: list[Message], output: str | None) -> list[Message]:
    """What the target reported of a turn, with the question and the answer if it left them out."""
    asked = [] if any(message["role"] == "user" for message in reported) else as_messages(said)
    answered = any(message["role"] == "assistant" and message.get("content") for message in reported[-1:])
    return [*asked, *reported, *([] if answered or (reported and not output) else [_reply(output)])]


def _reply(output: str | None) -> Message:
    return {"role": "assistant", "content": output}


def _own_parts(traces: list[Trace]) -> list[Trace]:
    """Many agents report the whole conversation with each turn, which would count its tool calls again."""
    parts = traces[:1]
    for earlier, trace in pairwise(traces):
        old, new = earlier.messages or [], trace.messages or []
        if 0 < len(old) < len(new) and new[: len(old)] == old:
            made, calls = earlier.tool_calls or [], trace.tool_calls
            own = calls[len(made) :] if calls and calls[: len(made)] == made else calls
            trace = replace(trace, messages=new[len(old) :], tool_calls=own)
        parts.append(trace)
    return parts
