"""Spans from OTLP's binary encoding."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from evalops.traces.otlp_json import BYTES, REMOTE_PARENT, id_of
from evalops.traces.spans import Event, Span


def _value(value: AnyValue) -> Any:
    match kind := value.WhichOneof("value"):
        case "string_value" | "int_value" | "double_value" | "bool_value":
            return getattr(value, kind)
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _plain(value.kvlist_value.values)
    return BYTES if kind == "bytes_value" else None


def _plain(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: pair.value.string_value or _value(pair.value) for pair in pairs}


def from_protobuf(body: bytes) -> Iterator[Span]:
    """Of an export request, or ValueError. An id that is not valid is left empty."""
    try:
        request = ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        raise ValueError("this is not an OTLP trace request in protobuf") from None
    for group in request.resource_spans:
        resource = _plain(group.resource.attributes)
        for scope in group.scope_spans:
            for span in scope.spans:
                yield Span(
                    id_of(span.trace_id, 16),
                    id_of(span.span_id, 8),
                    id_of(span.parent_span_id, 8),
                    span.name,
                    span.start_time_unix_nano,
                    span.end_time_unix_nano,
                    _plain(span.attributes),
                    resource,
                    [Event(event.name, _plain(event.attributes)) for event in span.events],
                    span.status.message if span.status.code == Status.STATUS_CODE_ERROR else None,
                    bool(span.flags & REMOTE_PARENT),
                )
