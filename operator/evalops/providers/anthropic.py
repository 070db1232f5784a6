"""Anthropic's messages protocol, translated from and to OpenAI's shapes."""

from typing import Any

import msgspec

from evalops.api.records import Usage
from evalops.api.targets import Tool
from evalops.errors import MeasurementError
from evalops.providers.connection import Reading
from evalops.providers.openai import FINISH_REASONS, UNREADABLE, ChatModel, Count, Message, Reply, unreadable
from evalops.text import as_text, quote

Block = dict[str, Any]


class _Usage(msgspec.Struct, gc=False):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None

    def total(self) -> Usage:
        cached = (self.cache_read_input_tokens or 0) + (self.cache_creation_input_tokens or 0)
        return Usage(None if self.input_tokens is None else self.input_tokens + cached, self.output_tokens)


class _Message(msgspec.Struct, gc=False):
    content: list[Block]
    stop_reason: str | None = None
    usage: _Usage | None = None


_decode = msgspec.json.Decoder(_Message).decode


def read_message(body: bytes) -> Reply:
    try:
        message = _decode(body)
        blocks = message.content
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        reasoning = "\n".join(block["thinking"] for block in blocks if block["type"] == "thinking")
        # The calls that the vendor's own tools made are not ours to answer, so they are left in the blocks.
        calls = [_call_of(block) for block in blocks if block["type"] == "tool_use"]
    except (*UNREADABLE, KeyError, TypeError) as error:
        raise unreadable(body, "an Anthropic message", error) from None
    finish_reason = FINISH_REASONS.get(message.stop_reason, message.stop_reason)
    reply = Reply(text, reasoning or None, finish_reason, message.usage.total() if message.usage else None)
    if calls:
        reply.calling = {"role": "assistant", "content": text or None, "tool_calls": calls}
        if any(block["type"] not in ("text", "tool_use") for block in blocks):
            reply.calling["anthropic_blocks"] = blocks  # thinking must go back with its signature, unchanged
    return reply


def _call_of(block: Block) -> dict[str, Any]:
    function = {"name": block["name"], "arguments": as_text(block["input"])}
    return {"id": block["id"], "type": "function", "function": function}


def _blocks(content: Any) -> list[Block]:
    if isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content):
        return [_image(part["image_url"]["url"]) if part["type"] == "image_url" else part for part in content]
    return [] if content in (None, "") else [{"type": "text", "text": as_text(content)}]


def _image(url: str) -> Block:
    kind, inline, data = url.removeprefix("data:").partition(";base64,")
    source = {"type": "base64", "media_type": kind, "data": data} if inline else {"type": "url", "url": url}
    return {"type": "image", "source": source}


def _use(call: dict[str, Any]) -> Block:
    name, arguments = call["function"]["name"], call["function"].get("arguments") or {}
    given = msgspec.json.decode(arguments) if isinstance(arguments, str) else arguments
    return {"type": "tool_use", "id": call["id"], "name": name, "input": given}


def _translated(message: Message) -> Message:
    role, content = message["role"], message.get("content")
    if role == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content or ""}
        return {"role": "user", "content": [result]}
    if calls := message.get("tool_calls"):
        content = message.get("anthropic_blocks") or [*_blocks(content), *map(_use, calls)]
    return {"role": role, "content": content if isinstance(content, str) else _blocks(content)}


class AnthropicModel(ChatModel):
    _reading = Reading(read_message)

    def _path(self) -> str:
        """Anthropic's SDK takes a base URL without /v1, where OpenAI's takes one with it. Both are meant."""
        return "/messages" if self._connection.spec.url.rstrip("/").endswith("/v1") else "/v1/messages"

    def _request(self, messages: list[Message]) -> dict[str, Any]:
        systems = [self._fixed["system"]] if "system" in self._fixed else []
        said: list[Message] = []
        for message in messages:
            try:
                turn = _translated(message)
            except (*UNREADABLE, KeyError, TypeError):
                raise MeasurementError(f"this message has no form in Anthropic's protocol: {quote(message)}") from None
            if turn["role"] in ("system", "developer"):
                systems.append(turn["content"])
            elif said and said[-1]["role"] == turn["role"]:  # the results of parallel calls go in one message
                said[-1]["content"] = _blocks(said[-1]["content"]) + _blocks(turn["content"])
            elif turn["content"] or turn["role"] == "user":
                said.append(turn)
        request = {**self._fixed, "messages": said}
        if systems:
            request["system"] = systems[0] if len(systems) == 1 else [b for each in systems for b in _blocks(each)]
        return request

    def _describe(self, tool: Tool) -> dict[str, Any]:
        described = tool.model_dump(include={"name", "description"}, exclude_none=True)
        return described | {"input_schema": {"type": "object", **(tool.parameters or {})}}
