"""Calls nothing: the answer is in the case already."""

from itertools import pairwise

from evalops.api.records import Answer, Case, ToolCall, Trace, Work
from evalops.api.targets import RecordedTarget
from evalops.errors import MeasurementError
from evalops.facilities import Facilities
from evalops.targets.conversation import Message, as_messages, opening
from evalops.targets.reasoning import set_reasoning_aside
from evalops.targets.reports import checked_trace


class Recorded:
    def __init__(self, spec: RecordedTarget) -> None:
        self._absent = (
            f"run {spec.run} has no answer to this case"
            if spec.run
            else "the case has no recorded output; add that column, or map one with the Dataset's fields.output"
        )

    async def answer(self, work: Work) -> Answer:
        case = work.case
        output = case.output
        if output is None:
            if case.trace is None:
                raise MeasurementError(self._absent)
            output = _last_reply(case.trace.messages or [])
        turns = _turns(case, case.trace, output) if case.turns and case.trace else []
        return Answer(output, case.trace, case.usage, case.latency, turns)


def _last_reply(messages: list[Message]) -> str | None:
    said = (message.get("content") for message in reversed(messages) if message.get("role") == "assistant")
    return next((text for text in said if isinstance(text, str) and text), None)


def _turns(case: Case, trace: Trace, output: str | None) -> list[Answer]:
    """Each turn's part of a recorded conversation, if the trace has one user message for each."""
    messages = trace.messages or []
    asked = [place for place, message in enumerate(messages) if message["role"] == "user"]
    asked = asked[_questions(opening(case)) :]
    if len(asked) != len(case.turns) or any(_questions(as_messages(turn.input)) != 1 for turn in case.turns):
        return []
    parts = [messages[start:end] for start, end in pairwise([*asked, len(messages)])]
    calls = [checked_trace(part).tool_calls or [] for part in parts]
    reported = trace.tool_calls or []
    # Calls that were reported apart from the messages belong to no known turn, and must not seem to be absent.
    placed = trace.tool_calls is not None and _names(reported) == [name for made in calls for name in _names(made)]
    turns = []
    for part, made in zip(parts, calls, strict=True):
        own, reported = reported[: len(made)], reported[len(made) :]
        said, state = (output, trace.state) if part is parts[-1] else (_last_reply(part[-1:]), None)
        turns.append(set_reasoning_aside(Answer(said, Trace(tool_calls=own if placed else None, state=state))))
    return turns


def _questions(messages: list[Message]) -> int:
    return sum(message["role"] == "user" for message in messages)


def _names(calls: list[ToolCall]) -> list[str]:
    return [call.name for call in calls]


async def open_target(spec: RecordedTarget, _: Facilities) -> Recorded:
    return Recorded(spec)
