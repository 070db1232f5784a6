"""A chat model, with its tool loop."""

from functools import partial

from evalops.api.fields import TARGET_NAMES, seconds
from evalops.api.records import Answer, ToolCall, Trace, Work
from evalops.api.targets import ModelTarget
from evalops.expressions.templates import compile_template, compile_text, has_templates
from evalops.facilities import Facilities
from evalops.providers.clock import Clock
from evalops.providers.openai import Reply
from evalops.providers.usage import total_usage
from evalops.targets.conversation import Message, Question, as_messages, converse, opening
from evalops.targets.reasoning import split_reasoning
from evalops.targets.reports import checked_trace
from evalops.text import as_text


class Model:
    def __init__(self, spec: ModelTarget, facilities: Facilities) -> None:
        self._model = facilities.chat_model(spec.provider, spec.name, spec.parameters)
        self._system = compile_text(spec.system, TARGET_NAMES) if spec.system else None
        self._prompt = compile_template(spec.prompt, TARGET_NAMES) if spec.prompt else None
        self._timeout = seconds(facilities.plan.spec.execution.case_timeout)
        self._max_turns = spec.max_turns
        self._plain = not (spec.tools or spec.prompt or has_templates(spec.system))
        self._toolbox = None
        if spec.tools:
            from evalops.targets.tools import Toolbox  # only runs with tools pay for the import

            self._toolbox = Toolbox(spec.tools)
            self._model.offer(spec.tools)

    async def answer(self, work: Work) -> Answer:
        case, clock = work.case, Clock(self._timeout)
        if case.turns or not self._plain:
            return await converse(case, partial(self._ask, [], opening(case), clock), clock)
        messages = as_messages(case.input)
        if self._system:
            messages.insert(0, {"role": "system", "content": self._system({})})
        reply = await self._model.complete(messages, clock)
        messages.append(reply.message())
        trace = Trace(messages, _calls_of(reply), reasoning=reply.reasoning, finish_reason=reply.finish_reason)
        return Answer(reply.text, trace, reply.usage, clock.latency)

    async def _ask(self, history: list[Message], first: list[Message], clock: Clock, question: Question) -> Answer:
        """`history` is all that the model has been sent and has said, its tool calls included. This turn is added."""
        start = len(history)
        if not start:
            history += [{"role": "system", "content": self._system(question)}] if self._system else []
            history += first
        history += as_messages(self._prompt(question) if self._prompt else question["input"])
        calls: list[ToolCall] = []
        thoughts: list[str] = []
        usages = []
        for _ in range(self._max_turns):
            reply = await self._model.complete(history, clock)
            reply.text, thought = split_reasoning(reply.text)
            usages.append(reply.usage)
            thoughts += filter(None, (reply.reasoning, thought))
            history.append(reply.message())
            calls += (made := _calls_of(reply))
            if not (reply.calling and self._toolbox):
                break
            for call, sent in zip(made, reply.calling["tool_calls"], strict=True):
                call.result = self._toolbox.result_of(call, question)
                history.append({"role": "tool", "tool_call_id": sent["id"], "content": as_text(call.result)})
            if reply.finish_reason == "length":
                break
        else:
            reply.finish_reason = "max_turns"
        trace = Trace(history[start:], calls, reasoning="\n".join(thoughts) or None, finish_reason=reply.finish_reason)
        return Answer(reply.text, trace, total_usage(usages))


def _calls_of(reply: Reply) -> list[ToolCall]:
    return checked_trace({"toolCalls": reply.calling["tool_calls"]}).tool_calls or [] if reply.calling else []


async def open_target(spec: ModelTarget, facilities: Facilities) -> Model:
    return Model(spec, facilities)
