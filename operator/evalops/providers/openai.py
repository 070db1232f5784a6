"""The OpenAI chat completions protocol. Its messages and finish reasons are also the form that traces keep."""

from typing import Annotated, Any

import msgspec

from evalops.api.records import Usage
from evalops.api.targets import Tool
from evalops.errors import MeasurementError
from evalops.providers.clock import Clock
from evalops.providers.connection import Connection, Reading
from evalops.providers.usage import add_cost
from evalops.text import quote

Count = Annotated[int, msgspec.Meta(ge=0)]
Message = dict[str, Any]

REFUSED = "content_filter"
# Anthropic's words, which compatible servers in front of it pass on too.
FINISH_REASONS: dict[str | None, str] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "eos": "stop",
    "eos_token": "stop",
    "tool_use": "tool_calls",
    "function_call": "tool_calls",
    "refusal": REFUSED,
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "schema_enforcement_failed": "length",
}
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError, IndexError)


class _Part(msgspec.Struct, gc=False):
    type: str = "text"
    text: str = ""


class _Message(msgspec.Struct, gc=False):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    function_call: dict[str, Any] | None = None


class _Choice(msgspec.Struct, gc=False):
    message: _Message
    finish_reason: str | None = None


class _Usage(msgspec.Struct, gc=False):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None


class _Completion(msgspec.Struct, gc=False):
    choices: list[_Choice]
    usage: _Usage | None = None
    error: Any = None


class Reply(msgspec.Struct, gc=False):
    text: str
    reasoning: str | None
    finish_reason: str | None  # stop, length, tool_calls, or content_filter for every refusal
    usage: Usage | None
    calling: Message | None = None  # if it calls tools: the whole message, as it must be sent back

    def message(self) -> Message:
        return self.calling or {"role": "assistant", "content": self.text}


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(_Completion).decode


def unreadable(body: bytes, wanted: str, error: Exception) -> MeasurementError:
    return MeasurementError(f"the reply is not {wanted} ({error}): {quote(body[:300].decode(errors='replace'), 200)}")


def read_completion(body: bytes) -> Reply:
    try:
        completion = _decode(body)
        choice = completion.choices[0]
    except UNREADABLE as error:
        raise unreadable(body, "a chat completion", error) from None
    message, content, counted = choice.message, choice.message.content, completion.usage
    if completion.error:
        raise MeasurementError(f"the reply is an error: {quote(completion.error, 300)}")
    if choice.finish_reason in ("error", "abort"):
        raise MeasurementError(f"the server gave up on its reply (finish_reason: {choice.finish_reason})")
    if isinstance(content, list):
        content = "".join(part.text for part in content if part.type == "text")
    reply = Reply(
        content or message.refusal or "",
        message.reasoning or message.reasoning_content,
        REFUSED if message.refusal else FINISH_REASONS.get(choice.finish_reason, choice.finish_reason),
        Usage(counted.prompt_tokens, counted.completion_tokens) if counted else None,
    )
    if message.tool_calls or message.function_call:
        calls = message.tool_calls or [{"type": "function", "function": message.function_call}]
        calls = [call | {"id": call.get("id") or f"call_{n}"} for n, call in enumerate(calls)]
        reply.calling = {"role": "assistant", "content": content, "tool_calls": calls}
        if message.reasoning_content:
            reply.calling["reasoning_content"] = message.reasoning_content
    return reply


class ChatModel:
    _reading = Reading(read_completion)

    def __init__(self, connection: Connection, name: str, parameters: dict[str, Any]) -> None:
        self._connection = connection
        self._url = connection.url(self._path())
        self._fixed = {**parameters, "model": name}
        self._price = connection.spec.prices.get(name)

    def offer(self, tools: list[Tool]) -> None:
        self._fixed["tools"] = [self._describe(tool) for tool in tools]

    async def complete(self, messages: list[Message], clock: Clock) -> Reply:
        reply = await self._connection.post(self._url, _encode(self._request(messages)), clock, self._reading)
        if self._price:
            add_cost(reply.usage, self._price)
        return reply

    def _path(self) -> str:
        return "/chat/completions"

    def _request(self, messages: list[Message]) -> dict[str, Any]:
        return {**self._fixed, "messages": messages}

    def _describe(self, tool: Tool) -> dict[str, Any]:
        return {"type": "function", "function": tool.model_dump(exclude={"result"}, exclude_none=True)}
