"""Spans from OTLP's binary encoding."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from evalops.traces.otlp_json import BYTES, REMOTE_PARENT, id_of
from evalops.traces.spans import Event, Span, check_elements

T = TypeVar("T")


class _Reader:
    """Counts each list by its length before it reads it."""

    def __init__(self) -> None:
        self._elements = 0

    def _counted(self, items: Sequence[T]) -> Iterable[T]:
        if not items:  # much cheaper than iterating over none
            return ()
        self._elements += len(items)
        check_elements(self._elements)
        return items

    def _value(self, value: AnyValue) -> Any:
        match kind := value.WhichOneof("value"):
            case "string_value" | "int_value" | "double_value" | "bool_value":
                return getattr(value, kind)
            case "array_value":
                return [self._value(item) for item in self._counted(value.array_value.values)]
            case "kvlist_value":
                return self._plain(value.kvlist_value.values)
        return BYTES if kind == "bytes_value" else None

    def _plain(self, pairs: Sequence[KeyValue]) -> dict[str, Any]:
        return {pair.key: pair.value.string_value or self._value(pair.value) for pair in self._counted(pairs)}

    def spans(self, request: ExportTraceServiceRequest) -> Iterator[Span]:
        for group in self._counted(request.resource_spans):
            resource = self._plain(group.resource.attributes)
            for scope in self._counted(group.scope_spans):
                for span in self._counted(scope.spans):
                    yield Span(
                        id_of(span.trace_id, 16),
                        id_of(span.span_id, 8),
                        id_of(span.parent_span_id, 8),
                        span.name,
                        span.start_time_unix_nano,
                        span.end_time_unix_nano,
                        self._plain(span.attributes),
                        resource,
                        [Event(event.name, self._plain(event.attributes)) for event in self._counted(span.events)],
                        span.status.message if span.status.code == Status.STATUS_CODE_ERROR else None,
                        bool(span.flags & REMOTE_PARENT),
                    )


def from_protobuf(body: bytes) -> Iterator[Span]:
    """Of an export request, or ValueError. An id that is not valid is left empty."""
    try:
        return _Reader().spans(ExportTraceServiceRequest.FromString(body))
    except DecodeError:
        raise ValueError("this is not an OTLP trace request in protobuf") from None
