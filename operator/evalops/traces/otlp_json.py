"""Spans from OTLP's JSON, and from the forms near it that tools export. Faults raise ValueError."""

import base64
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from evalops.traces.spans import Event, Span, check_elements

BYTES = "[bytes]"  # what they hold cannot be redacted, so they are not kept
REMOTE_PARENT = 0x200
_ERRORS = (2, "STATUS_CODE_ERROR", "ERROR")
_Time = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class _Message(Struct, rename="camel", gc=False):
    """Unknown fields are ignored, and null stands for a field's default, as the specification asks."""


class _Array(_Message):
    values: "list[_Value] | None" = None


class _Map(_Message):
    values: "list[_Pair] | None" = None


class _Value(_Message):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    array_value: _Array | None = None
    kvlist_value: _Map | None = None
    bytes_value: str | None = None

    def plain(self) -> Any:
        for scalar in (self.string_value, self.int_value, self.double_value, self.bool_value):
            if scalar is not None:
                return scalar
        if self.array_value is not None:
            return [item.plain() for item in self.array_value.values or ()]
        if self.kvlist_value is not None:
            return _plain(self.kvlist_value.values)
        return None if self.bytes_value is None else BYTES


class _Pair(_Message):
    key: str = ""
    value: _Value | None = None


class _Attributed(_Message):
    name: str | None = None
    attributes: list[_Pair] | None = None


class _Status(_Message):
    code: int | str | None = None
    message: str | None = None


class _Span(_Attributed):
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    start_time_unix_nano: _Time | None = None
    end_time_unix_nano: _Time | None = None
    events: list[_Attributed] | None = None
    status: _Status | None = None
    flags: int | None = None


class _Scope(_Message):
    spans: list[_Span] | None = None


class _Resource(_Message):
    resource: _Attributed | None = None
    scope_spans: list[_Scope] | None = None
    instrumentation_library_spans: list[_Scope] | None = None


class _Request(_Message):
    resource_spans: list[_Resource] | None = None
    batches: list[_Resource] | None = None  # Tempo's name


class _Capture(Struct):
    """A span as test harnesses dump it, with no envelope."""

    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str = ""
    start_time: _Time = 0
    end_time: _Time = 0
    attributes: dict[str, Any] = {}
    status: _Status | None = None


_decode_request = msgspec.json.Decoder(_Request, strict=False).decode


def _plain(pairs: list[_Pair] | None) -> dict[str, Any]:
    return {pair.key: pair.value.plain() if pair.value else None for pair in pairs or ()}


def id_of(raw: bytes, size: int) -> str:
    """Empty unless it is valid."""
    return raw.hex() if len(raw) == size and any(raw) else ""


def _id(text: str | None, size: int) -> str:
    """OTLP asks for hexadecimal, and protobuf's generic JSON writes base64. Their lengths differ."""
    try:
        return id_of(bytes.fromhex(text) if len(text) == 2 * size else base64.b64decode(text), size) if text else ""
    except ValueError:
        return ""


def _error(status: _Status | None) -> str | None:
    return status.message or "" if status and status.code in _ERRORS else None


def _spans(request: _Request) -> Iterator[Span]:
    for group in request.resource_spans or request.batches or ():
        resource = _plain(group.resource.attributes) if group.resource else {}
        for scope in group.scope_spans or group.instrumentation_library_spans or ():
            for span in scope.spans or ():
                yield Span(
                    _id(span.trace_id, 16),
                    _id(span.span_id, 8),
                    _id(span.parent_span_id, 8),
                    span.name or "",
                    span.start_time_unix_nano or 0,
                    span.end_time_unix_nano or 0,
                    _plain(span.attributes),
                    resource,
                    [Event(event.name or "", _plain(event.attributes)) for event in span.events or ()],
                    _error(span.status),
                    bool((span.flags or 0) & REMOTE_PARENT),
                )


def from_json(body: bytes) -> Iterator[Span]:
    """Of an export request. An id that is not valid is left empty."""
    check_elements(body.count(b"{"))
    try:
        return _spans(_decode_request(body))
    except msgspec.DecodeError as error:
        raise ValueError(f"this is not an OTLP trace request in JSON: {error}") from None


def from_value(value: Any) -> Iterator[Span]:
    """Of one JSON value of a file."""
    try:
        if isinstance(value, dict) and "span_id" in value:
            flat = msgspec.convert(value, _Capture, strict=False)
            ids = _id(flat.trace_id, 16), _id(flat.span_id, 8), _id(flat.parent_span_id, 8)
            yield Span(*ids, flat.name, flat.start_time, flat.end_time, flat.attributes, error=_error(flat.status))
        elif value == {} or (isinstance(value, dict) and value.keys() & {"resourceSpans", "batches"}):
            yield from _spans(msgspec.convert(value, _Request, strict=False))
        else:
            raise ValueError("this is no export of traces: it has no resourceSpans, batches or span_id")
    except msgspec.ValidationError as error:
        raise ValueError(f"this is not OTLP: {error}") from None
