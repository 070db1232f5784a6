"""The OTLP/HTTP route. It answers as that specification says, and not as the gateway's other routes do."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from prometheus_client import Counter

from evalops.errors import InputError, UnavailableError
from evalops.gateway.evidence import NAMESPACE
from evalops.gateway.receiver import Receiver
from evalops.gateway.replies import RefusedError, read_body
from evalops.traces.intake import MAX_BYTES, Export, Receipt
from evalops.traces.sampling import Keeping

SPANS = Counter("evalops_spans", "Spans that the receiver was sent.", ["fate"])
_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_READ_SECONDS = 30
_TOO_LARGE = f"a request may take {MAX_BYTES >> 20} MiB; send smaller batches"

# Raises RefusedError unless the caller may send the namespace's traces, and gives the namespace's policy.
Admit = Callable[[web.Request, str], Awaitable[Keeping]]


class TraceRoutes:
    def __init__(self, admit: Admit, receiver: Receiver) -> None:
        self._admit, self._receiver = admit, receiver

    def routes(self) -> list[web.RouteDef]:
        # Exporters add /v1/traces to the endpoint that they are given.
        return [web.post(f"{NAMESPACE}/otlp/v1/traces", self._export, name="traces")]

    async def _export(self, request: web.Request) -> web.Response:
        try:
            receipt = await self._receive(request)
        except RefusedError as error:
            receipt = Receipt(error.status, str(error))
        except web.HTTPRequestEntityTooLarge:
            receipt = Receipt(413, _TOO_LARGE)
        except TimeoutError:
            receipt = Receipt(503, f"the body did not arrive within {_READ_SECONDS} seconds")
        except (InputError, UnavailableError) as error:
            receipt = Receipt(503, str(error))
        for fate in ("stored", "sampled_out", "rejected"):
            SPANS.labels(fate).inc(getattr(receipt, fate))
        return _reply(receipt, request.content_type == _JSON)

    async def _receive(self, request: web.Request) -> Receipt:
        namespace = request.match_info["namespace"]
        keeping = await self._admit(request, namespace)
        encoding = request.headers.get("Content-Encoding", "").lower()
        if request.content_type not in (_JSON, _PROTOBUF) or encoding not in ("", "identity", "gzip"):
            raise RefusedError(415, f"send {_PROTOBUF} or {_JSON}, plain or under gzip")
        if (request.content_length or 0) > MAX_BYTES:
            raise RefusedError(413, _TOO_LARGE)
        with self._receiver.room(namespace, MAX_BYTES if request.content_length is None else request.content_length):
            async with asyncio.timeout(_READ_SECONDS):
                body = await read_body(request, MAX_BYTES)
            export = Export(body, request.content_type == _JSON, encoding == "gzip")
            return await self._receiver.submit(namespace, keeping, export)


def _reply(receipt: Receipt, is_json: bool) -> web.Response:
    message: Message = Status(message=receipt.message)
    if receipt.status == 200:
        partial = {"rejected_spans": receipt.rejected, "error_message": receipt.message}
        message = ExportTraceServiceResponse(partial_success=partial if receipt.rejected else None)  # type: ignore[arg-type]
    return web.Response(
        body=MessageToJson(message, indent=None).encode() if is_json else message.SerializeToString(),
        status=receipt.status,
        content_type=_JSON if is_json else _PROTOBUF,
        headers={"Retry-After": "1"} if receipt.status in (429, 503) else None,
    )
