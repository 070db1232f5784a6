"""A chat model."""

from typing import Any

from evalops.api.fields import TARGET_NAMES, seconds
from evalops.api.records import Answer, Trace, Work
from evalops.api.targets import ModelTarget
from evalops.errors import MeasurementError
from evalops.expressions.templates import compile_template, compile_text
from evalops.facilities import Facilities
from evalops.providers.connection import Clock
from evalops.providers.openai import ChatModel
from evalops.text import as_text


def as_messages(said: Any) -> list[dict[str, Any]]:
    if said is None:
        raise MeasurementError("the case has no input")
    if isinstance(said, list) and said and all(isinstance(message, dict) and "role" in message for message in said):
        return list(said)
    return [{"role": "user", "content": as_text(said)}]


class Model:
    def __init__(self, spec: ModelTarget, facilities: Facilities) -> None:
        self._model = ChatModel(facilities.connection(spec.provider), spec.name, spec.parameters)
        self._system = compile_text(spec.system, TARGET_NAMES) if spec.system else None
        self._prompt = compile_template(spec.prompt, TARGET_NAMES) if spec.prompt else None
        self._timeout = seconds(facilities.plan.spec.execution.case_timeout)

    async def answer(self, work: Work) -> Answer:
        messages = as_messages(work.case.input)
        scope = {"input": work.case.input, "context": work.case.context, "messages": messages, "turn": 0}
        if self._prompt:
            messages = as_messages(self._prompt(scope))
        if self._system:
            messages.insert(0, {"role": "system", "content": self._system(scope)})
        clock = Clock(self._timeout)
        reply = await self._model.complete(messages, clock)
        messages.append({"role": "assistant", "content": reply.text})
        trace = Trace(messages, [], reasoning=reply.reasoning, finish_reason=reply.finish_reason)
        return Answer(reply.text, trace, reply.usage, clock.latency)


async def open_target(spec: ModelTarget, facilities: Facilities) -> Model:
    return Model(spec, facilities)
