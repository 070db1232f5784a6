"""What one span says, under the gen_ai conventions, old and new, and OpenInference. Messages come out as OpenAI's."""

import re
from typing import Any

import msgspec

from evalops.text import as_text
from evalops.traces.spans import Span
from evalops.transcripts import hides_calls

Message = dict[str, Any]

_OURS = ("gen_ai.", "llm.", "openinference.", "input.value", "output.value")
_KINDS = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "LLM"), "model"),
    **dict.fromkeys(("execute_tool", "TOOL"), "tool"),
    **dict.fromkeys(("retrieval", "RETRIEVER"), "retrieval"),
}
_DETAILS = "gen_ai.client.inference.operation.details"  # an event that may hold a model call's messages
_SIDES = {"input": ("gen_ai.prompt", "llm.input_messages"), "output": ("gen_ai.completion", "llm.output_messages")}
_AMOUNTS = {
    "inputTokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "outputTokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    "cost": ("gen_ai.usage.cost", "llm.cost.total", "operation.cost"),
}
AMOUNTS = tuple(_AMOUNTS)
_TEXTS, _CALLS = ("text", "input_text", "output_text"), ("tool_call", "server_tool_call", "tool_use", "server_tool_use")
_RESULTS = ("tool_call_response", "tool_result")
_INDEXED = re.compile(r"\.(\d{1,9})\.(.+)", re.ASCII)


def parsed(value: Any) -> Any:
    try:
        return msgspec.json.decode(value) if isinstance(value, str) and value.lstrip()[:1] in ("{", "[") else value
    except (msgspec.DecodeError, RecursionError):
        return value


def first(fields: dict[str, Any], *names: str) -> Any:
    for name in names:
        if (value := fields.get(name)) is not None:
            return value
    return None


def number(value: Any) -> float | None:
    try:
        return amount if value is not None and 0 <= (amount := float(value)) < 2**53 else None
    except (TypeError, ValueError, OverflowError):
        return None


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _indexed(fields: dict[str, Any], prefix: str, strip: str = "") -> list[dict[str, Any]]:
    """`prefix.0.a` and `prefix.1.a` as a list of objects."""
    items: dict[int, dict[str, Any]] = {}
    for key, value in fields.items():
        if key.startswith(prefix) and (match := _INDEXED.fullmatch(key, len(prefix))):
            items.setdefault(int(match[1]), {})[match[2].removeprefix(strip)] = value
    return [items[index] for index in sorted(items)]


def _message(role: Any, texts: list[Any], calls: list[tuple[Any, Any, Any]], answers: Any = None) -> Message:
    said = [as_text(text) for text in texts if text is not None]
    message: Message = {"role": "assistant" if role == "model" else str(role), "content": None}
    if said:
        message["content"] = "".join(said)
    if calls:
        message["tool_calls"] = [
            {"id": id_, "type": "function", "function": {"name": str(name), "arguments": as_text(arguments or {})}}
            for id_, name, arguments in calls
        ]
    return message if answers is None else message | {"tool_call_id": answers}


def _blocks(content: Any) -> list[dict[str, Any]]:
    """Content as a list of typed blocks. JSON text is the model's own answer, unless it holds a call."""
    if not isinstance(content, str):
        return [block for block in _objects(content) if "type" in block]
    blocks = _objects(parsed(content)) if "tool_use" in content else []
    return blocks if any(block.get("type") == "tool_use" for block in blocks) else []


def _has_unread_calls(given: dict[str, Any]) -> bool:
    parts = _objects(given.get("parts")) + _blocks(given.get("content"))
    unread = [part for part in parts if part.get("type") not in (*_TEXTS, *_CALLS, *_RESULTS)]
    return hides_calls(given | {"role": given.get("role"), "content": None, "parts": unread})


def _of_parts(given: dict[str, Any], role: str) -> list[Message]:
    blocks = _blocks(given.get("content"))
    texts, calls, messages = [None if blocks else given.get("content")], [], []
    for part in _objects(given.get("parts")) + blocks:
        if (kind := part.get("type")) in _TEXTS:
            texts.append(first(part, "content", "text"))
        elif kind in _CALLS:
            calls.append((part.get("id"), part.get("name"), first(part, "arguments", "input")))
        elif kind in _RESULTS:
            result = first(part, "response", "result", "content")
            messages.append(_message("tool", [result], [], first(part, "id", "tool_use_id")))
    calls += [
        (call.get("id"), function.get("name"), function.get("arguments"))
        for call in _objects(first(given, "tool_calls", "toolCalls")) + _objects([given.get("function_call")])
        for function in _objects([call.get("function", call)])
    ]
    own = _message(given.get("role") or role, texts, calls, given.get("tool_call_id"))
    return [*messages, own] if not messages or calls or own["content"] else messages


def _of_indexed(given: dict[str, Any], role: str) -> Message:
    calls = [
        (call.get("id"), first(call, "name", "function.name"), first(call, "arguments", "function.arguments"))
        for call in _indexed(given, "tool_calls", "tool_call.")
    ]
    if name := first(given, "function_call_name", "function_call.name"):
        calls.append((None, name, first(given, "function_call_arguments_json", "function_call.arguments")))
    blocks = _indexed(given, "contents", "message_content.") or _blocks(given.get("content"))
    calls = calls or [(b.get("id"), b.get("name"), b.get("input")) for b in blocks if b.get("type") in _CALLS]
    parts = [block.get("text") for block in blocks]
    return _message(given.get("role") or role, parts or [given.get("content")], calls, given.get("tool_call_id"))


class Step:
    """A span, read."""

    def __init__(self, span: Span) -> None:
        self.span = span
        self.fields = fields = span.attributes
        for event in span.events:
            if event.name == _DETAILS:
                self.fields = fields = event.attributes | fields
        self.is_generative = any(key.startswith(_OURS) for key in fields)
        self._hides_calls = False
        self.inputs, self.outputs = self._messages("input", "user"), self._messages("output", "assistant")
        declared = first(fields, "openinference.span.kind", "gen_ai.operation.name")
        names_model = first(fields, "gen_ai.request.model", "gen_ai.response.model", "llm.model_name")
        if declared is None and fields.get("gen_ai.tool.name") and not self.outputs:
            declared = "execute_tool"
        is_call = declared is None and (names_model or self.inputs or self.outputs)
        self.kind = "model" if is_call else _KINDS.get(str(declared))
        self.asked = [call for message in self.outputs for call in message.get("tool_calls", ())]
        self.amounts = {name: n for name, keys in _AMOUNTS.items() if (n := number(first(fields, *keys))) is not None}

    def _messages(self, side: str, role: str) -> list[Message]:
        if not self.is_generative:
            return []
        if given := _objects(parsed(self.fields.get(f"gen_ai.{side}.messages"))):
            self._hides_calls = side == "output" and any(map(_has_unread_calls, given))
            return [message for each in given for message in _of_parts(each, role)]
        older, inference = _SIDES[side]
        indexed = _indexed(self.fields, older) or _indexed(self.fields, inference, "message.")
        return [_of_indexed(each, role) for each in indexed]

    @property
    def shows_calls(self) -> bool:
        """Whether its reply was recorded so that any call in it is in `asked`."""
        return not self._hides_calls and any(m["content"] is not None or "tool_calls" in m for m in self.outputs)

    def question(self) -> Any:
        """Text, unless it was a conversation or an object. The application's own instructions are no part of it."""
        said = [message for message in self.inputs if message["role"] not in ("system", "developer")]
        if said:
            return said[0]["content"] if len(said) == 1 else said
        value = self.fields.get("input.value")
        return parsed(value) if self.fields.get("input.mime_type") == "application/json" else value

    def reply(self) -> str | None:
        if said := [message for message in self.outputs if message["role"] == "assistant"]:
            content: str | None = said[0 if self.kind == "model" else -1]["content"]  # a model's others are choices
            return content
        return None if (value := self.fields.get("output.value")) is None else as_text(value)

    @property
    def call_id(self) -> Any:
        return first(self.fields, "gen_ai.tool.call.id", "tool_call.id", "tool.id")

    @property
    def tool_name(self) -> str:
        return str(first(self.fields, "gen_ai.tool.name", "tool.name") or self.span.name.removeprefix("execute_tool "))

    def tool_call(self) -> dict[str, Any]:
        return {
            "name": self.tool_name,
            "arguments": parsed(first(self.fields, "gen_ai.tool.call.arguments", "input.value")),
            "result": parsed(first(self.fields, "gen_ai.tool.call.result", "output.value")),
        }

    def documents(self) -> list[dict[str, Any]] | None:
        """None if they were not recorded."""
        if isinstance(listed := parsed(self.fields.get("gen_ai.retrieval.documents")), list):
            return _objects(listed)
        found = _indexed(self.fields, "retrieval.documents", "document.")
        return [{name: parsed(v) if name == "metadata" else v for name, v in each.items()} for each in found] or None
