"""Export requests, as an application would send them."""

import base64
import copy
import json
import time

import urllib3
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evalops.store.lines import read_lines

JSON, PROTOBUF = "application/json", "application/x-protobuf"
PATIENCE = 180  # seconds. The receiver has a low priority, so on a busy machine it is the last to be served


def value(given):
    if isinstance(given, dict):
        return {"kvlistValue": {"values": pairs(given)}}
    if isinstance(given, list):
        return {"arrayValue": {"values": [value(item) for item in given]}}
    if isinstance(given, bytes):
        return {"bytesValue": base64.b64encode(given).decode()}
    name = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(given)]
    return {name: str(given) if name == "intValue" else given}


def pairs(attributes):
    return [{"key": key, "value": value(given)} for key, given in attributes.items()]


def span(trace, number, attributes=None, parent=None, ago=5.0, took=1.0, **more):
    end = int((time.time() - ago) * 1e9)
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": "step",
        "startTimeUnixNano": str(end - int(took * 1e9)),
        "endTimeUnixNano": str(end),
        "attributes": pairs(attributes or {}),
        **more,
    }


def exchange(trace, asked="hello", said="fine", attributes=None, **more):
    """A root span."""
    return span(trace, 1, {"input.value": asked, "output.value": said, **(attributes or {})}, **more)


def tool(trace, number, name, attributes=None, parent=1, **more):
    named = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return span(trace, number, named | (attributes or {}), parent, **more)


def request(*spans, resource=None):
    group = {"resource": {"attributes": pairs(resource or {})}, "scopeSpans": [{"spans": list(spans)}]}
    return {"resourceSpans": [group]}


def as_protobuf(export):
    export = copy.deepcopy(export)
    for each in export["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        each |= {key: base64.b64encode(bytes.fromhex(each[key])).decode() for key in each if key.endswith("Id")}
    return ParseDict(export, ExportTraceServiceRequest()).SerializeToString()


def post(url, body, kind=JSON, **headers):
    if isinstance(body, dict):
        body = json.dumps(body).encode() if kind == JSON else as_protobuf(body)
    headers = {"Content-Type": kind, **headers}
    return urllib3.request("POST", url, body=body, headers=headers, retries=False, timeout=PATIENCE)


def stored_lines(store):
    return [line for path in sorted(store.rglob("*.zst")) for line in read_lines(path.open("rb"))]
