"""Joins server-sent events into the reply that the server would have given whole."""

import codecs
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from evalops.errors import MeasurementError
from evalops.text import as_text, quote

Json = dict[str, Any]

_decode_object = msgspec.json.Decoder(Json).decode
_ENDS = {"done", "end", "finish", "complete", "completed"}
_TEXT_EVENTS = {"", "message", "delta", "token", "text", "chunk", "content", "text-delta", "text_delta"}
_ANSWER_EVENTS = {"answer", "output", "response", "result", "final"}
_STEPS = {"messages", "toolCalls", "tool_calls", "retrieved"}
_TEXT_FIELDS = ("delta", "token", "text", "content", "chunk", "output", "answer", "response")


def _events(body: bytes) -> Iterator[tuple[str, str]]:
    """Each event's name and data, as the HTML standard reads them."""
    name, data = "", []
    for line in [*body.removeprefix(codecs.BOM_UTF8).splitlines(), b""]:  # text would be split at U+2028 too
        field, _, value = line.decode(errors="replace").partition(":")
        if field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.strip()
        elif not line and (name or data):
            yield name, "\n".join(data)
            name, data = "", []


def _object(data: str) -> Json | None:
    try:
        return _decode_object(data) if data.lstrip().startswith("{") else None
    except (msgspec.DecodeError, RecursionError):
        return None


def _extended(earlier: Any, later: Any) -> Any:
    """A trace may come whole each time, or a step at a time. Either way no earlier tool call is lost."""
    if not earlier or not later:
        return earlier or later
    if isinstance(earlier, list):
        return later if later[: len(earlier)] == earlier else earlier + later
    return (
        earlier | later | {key: _extended(earlier[key], later[key]) for key in _STEPS & earlier.keys() & later.keys()}
    )


class _Deltas:
    """An agent's own stream: pieces of text, and events whose fields are kept as they are."""

    def __init__(self) -> None:
        self.finished = False
        self.fields: Json = {}
        self.pieces: defaultdict[Any, list[str]] = defaultdict(list)

    def add(self, name: str, event: Json | None, data: str) -> None:
        kind = event.get("type") if event and isinstance(event.get("type"), str) else name
        self.finished |= kind in _ENDS or name in _ENDS or (event or {}).get("done") is True
        is_text = kind in _TEXT_EVENTS and name in _TEXT_EVENTS  # reasoning and progress come as text too
        if name in ("trace", "usage") and name not in (event or ()):
            self._keep({name: msgspec.json.decode(data)})
        elif event is not None:
            is_answer = is_text or self.finished or kind in _ANSWER_EVENTS
            self._keep({field: value for field, value in event.items() if is_answer or field not in _TEXT_FIELDS})
            is_text &= not (self.finished and "output" in event)  # the whole answer, once more
            if is_text and (field := next((f for f in _TEXT_FIELDS if isinstance(event.get(f), str)), None)):
                self.pieces[field].append(self.fields.pop(field))
        elif is_text:
            with suppress(msgspec.DecodeError):
                data = msgspec.json.decode(data, type=str)
            self.pieces["output"].append(data)

    def _keep(self, fields: Json) -> None:
        if "trace" in fields:
            fields["trace"] = _extended(self.fields.get("trace"), fields["trace"])
        self.fields |= fields

    def whole(self) -> Json:
        joined = {name: "".join(pieces) for name, pieces in self.pieces.items()}
        # The answer is in the field that came first. Another may repeat it whole at the end.
        return joined | ({"output": next(iter(joined.values()))} if joined else {}) | self.fields


class _Chunks(_Deltas):
    """OpenAI's."""

    def __init__(self) -> None:
        super().__init__()
        self._calls: list[tuple[Json, list[str]]] = []
        self._by_index: dict[Any, tuple[Json, list[str]]] = {}
        self._finish_reason = None

    def add(self, name: str, event: Json | None, data: str) -> None:
        if event is None:
            raise ValueError("it is not a JSON object")
        self.fields |= {field: value for field, value in event.items() if value is not None}
        for choice in event.get("choices") or ():
            if choice.get("index"):
                continue
            delta = choice.get("delta") or {}
            for field in ("content", "refusal", "reasoning", "reasoning_content"):
                if delta.get(field):
                    self.pieces[field].append(delta[field])
            older = [{"function": delta["function_call"]}] if delta.get("function_call") else []
            for part in delta.get("tool_calls") or older:
                self._add_call(part)
            if choice.get("finish_reason"):
                self._finish_reason, self.finished = choice["finish_reason"], True

    def _add_call(self, part: Json) -> None:
        known = self._by_index.get(part.get("index"))
        if known is None or (part.get("id") and known[0]["id"] not in (None, part["id"])):  # some number every call 0
            known = self._by_index[part.get("index")] = ({"id": part.get("id"), "name": ""}, [])
            self._calls.append(known)
        (call, arguments), function = known, part.get("function") or {}
        if function.get("name") not in (None, call["name"]):
            call["name"] += function["name"]
        arguments.append(as_text(function.get("arguments") or ""))

    def whole(self) -> Json:
        message: Json = {"role": "assistant", "content": None} | {f: "".join(p) for f, p in self.pieces.items()}
        if self._calls:
            message["tool_calls"] = [
                {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": "".join(parts)}}
                for call, parts in self._calls
            ]
        return self.fields | {"choices": [{"index": 0, "message": message, "finish_reason": self._finish_reason}]}


class _Blocks(_Deltas):
    """Anthropic's."""

    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, Json] = {}

    def add(self, name: str, event: Json | None, data: str) -> None:
        if event is None:
            raise ValueError("it is not a JSON object")
        match event.get("type", name):
            case "message_start":
                self.fields |= event["message"]
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                for field in event["delta"].keys() & {"text", "thinking", "signature", "partial_json"}:
                    self.pieces[event["index"], field].append(event["delta"][field])
            case "message_delta":
                self.fields |= event["delta"]
                if counts := {field: n for field, n in (event.get("usage") or {}).items() if n is not None}:
                    self.fields["usage"] = (self.fields.get("usage") or {}) | counts  # they are running totals
            case "message_stop":
                self.finished = True

    def whole(self) -> Json:
        for (index, field), pieces in self.pieces.items():
            block, text = self._blocks.setdefault(index, {"type": "text"}), "".join(pieces)
            if field != "partial_json":
                block[field] = block.get(field, "") + text
            elif text:
                block["input"] = text if (arguments := _object(text)) is None else arguments
        return self.fields | {"type": "message", "content": list(self._blocks.values())}


def join_stream(body: bytes) -> bytes:
    stream, data = _Deltas(), None
    try:
        for name, data in _events(body):
            event = _object(data)
            kind = event.get("type", name) if event else name
            if data == "[DONE]":
                stream.finished = True
                break
            if "error" in (name, kind) or (event and event.get("error")):
                raise MeasurementError(f"the stream carried an error: {quote((event or {}).get('error') or data, 300)}")
            if type(stream) is _Deltas and event and ("choices" in event or kind == "message_start"):
                opening, stream = stream.fields, _Chunks() if "choices" in event else _Blocks()
                stream.fields = opening
            if kind not in ("ping", "heartbeat"):
                stream.add(name, event, data)
        whole = stream.whole()
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise MeasurementError(f"the stream closed early, or has a malformed event: {quote(data)}") from None
    if data is None:
        start = quote(body[:200].decode(errors="replace"))
        raise MeasurementError(
            f"the reply has no server-sent events; remove `stream`, or ask for one in `body`: {start}"
        )
    if not stream.finished:
        ends = "[DONE], a finish_reason, message_stop or an event named done"
        raise MeasurementError(f"the stream closed early: it must end with {ends}")
    return msgspec.json.encode(whole)
