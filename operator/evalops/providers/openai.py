"""The OpenAI chat completions protocol."""

from typing import Any

import msgspec

from evalops.api.records import Usage
from evalops.errors import MeasurementError
from evalops.providers.connection import Clock, Connection
from evalops.text import quote


class _Part(msgspec.Struct, gc=False):
    type: str = "text"
    text: str = ""


class _Message(msgspec.Struct, gc=False):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(msgspec.Struct, gc=False):
    message: _Message
    finish_reason: str | None = None


class _Usage(msgspec.Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(msgspec.Struct, gc=False):
    choices: list[_Choice]
    usage: _Usage | None = None


class Reply(msgspec.Struct, gc=False):
    text: str
    reasoning: str | None
    finish_reason: str | None
    usage: Usage | None


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(_Completion).decode


class ChatModel:
    def __init__(self, connection: Connection, name: str, parameters: dict[str, Any]) -> None:
        self._connection = connection
        self._url = connection.url("/chat/completions")
        self._fixed = {**parameters, "model": name}
        self._price = connection.spec.prices.get(name)

    async def complete(self, messages: list[dict[str, Any]], clock: Clock) -> Reply:
        body = await self._connection.post(self._url, _encode({**self._fixed, "messages": messages}), clock)
        try:
            completion = _decode(body)
            choice = completion.choices[0]
        except (msgspec.DecodeError, UnicodeError, RecursionError, IndexError) as error:
            start = quote(body[:200].decode(errors="replace"))
            raise MeasurementError(f"the reply is not a chat completion ({error}): {start}") from None
        message, content = choice.message, choice.message.content
        if isinstance(content, list):
            content = "".join(part.text for part in content if part.type == "text")
        reasoning = message.reasoning or message.reasoning_content
        return Reply(content or message.refusal or "", reasoning, choice.finish_reason, self._usage(completion.usage))

    def _usage(self, reported: _Usage | None) -> Usage | None:
        if reported is None:
            return None
        usage = Usage(reported.prompt_tokens, reported.completion_tokens)
        if self._price and usage.input_tokens is not None and usage.output_tokens is not None:
            usage.cost = (usage.input_tokens * self._price.input + usage.output_tokens * self._price.output) / 1e6
        return usage
