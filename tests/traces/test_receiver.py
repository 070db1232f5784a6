"""The receiver in its own processes, over HTTP."""

import gzip
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import re2
import urllib3
from google.protobuf.wrappers_pb2 import BytesValue
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from benchmarks.receiver import running
from evalops import pii
from evalops.store import open_store
from evalops.traces.archive import HOUR, Archive
from evalops.traces.intake import MAX_BYTES
from evalops.traces.redaction import Redactor
from evalops.traces.spans import MAX_ELEMENTS
from evalops.traces.windows import rows_in
from tests.traces.exports import JSON, PATIENCE, PROTOBUF, exchange, pairs, post, request, span, stored_lines, tool

PLANTED = ["ana.silva@example.com", "+44 20 7946 0958", "(202) 555-0143", "4111 1111 1111 1111", "sk-" + "a1B2" * 8]
PLANTED += ["josé@müller.de", "call 2025550143", "Bearer " + "x7" * 12]
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def receiver(store):
    with running(store, {"redactFields": ["customer.address"], "sample": {"low": 0.1, "medium": 0.5}}) as started:
        post(started.url, {})  # starts its second process, which an SDK might not wait for
        yield started.url


@pytest.fixture
def namespace(request):
    return f"n{abs(hash(request.node.name))}"


@pytest.fixture
def url(receiver, namespace):
    return receiver.replace("/local/", f"/{namespace}/")


def rows(store, namespace):
    return list(rows_in(Archive(open_store(str(store))), namespace, time.time() - HOUR, time.time()))


def test_the_stock_sdk_exports_to_it(url, store, namespace):
    provider = TracerProvider()
    provider.add_span_processor(
        BatchSpanProcessor(OTLPSpanExporter(url, timeout=PATIENCE, compression=Compression.Gzip))
    )
    attributes = {"input.value": "hello", "output.value": "hi", "evalops.risk": "high", "evalops.feedback": False}
    with provider.get_tracer("test").start_as_current_span("agent", attributes=attributes):
        pass
    provider.force_flush(PATIENCE * 1000)
    provider.shutdown()
    (row,) = rows(store, namespace)
    assert (row["input"], row["output"], row["risk"], row["metadata"]["feedback"]) == ("hello", "hi", "high", 0)


@pytest.mark.parametrize("kind", [JSON, PROTOBUF])
def test_planted_data_is_nowhere_in_the_store(url, store, namespace, kind):
    text = "kept " + ", and ".join(PLANTED)
    hidden = {"customer": {"address": "1 Elm Row"}, "Password": "hunter2", "card": 5555555555554444}
    attributes = {
        "output.value": text,
        "nested": {"list": [text, {"deeper": text}], **hidden},
        "encoded": json.dumps({"twice": json.dumps({"text": "a\n" + text, "customer.address": "1 Elm Row"})}),
        "escaped": '["ana.silva\\u0040example.com"]',
        "repeated": '{"a": "ana.silva@example.com", "a": 1}',
        "cut": '{"password": "hunter2", "rest',
        "url.full": "https://shop.example/?to=ana.silva%40example.com&api_key=hunter2",
        "http.request.header.authorization": ["Bearer hunter2"],
        "customer.address.street": "1 Elm Row",
        "as.json": json.dumps(hidden),
        "raw": text.encode(),
        text: "as a key",
    }
    more = {"name": text, "events": [{"name": text, "attributes": pairs(attributes)}]}
    planted = span(1, 1, attributes, status={"code": 2, "message": text}, traceState=text, **more)
    assert post(url, request(planted, resource=attributes | {"evalops.risk": "high"}), kind).status == 200
    stored = b"".join(stored_lines(store / namespace)).decode()
    assert "kept [redacted e-mail address], and [redacted phone number]" in stored
    secrets = [*PLANTED, "ana.silva", "hunter2", "Elm Row", "5555555555554444"]
    assert [secret for secret in secrets if secret in stored] == []
    assert json.loads(json.loads(stored)["attributes"]["as.json"])["card"] == "[redacted card number]"


def test_the_quick_scan_misses_nothing_and_ordinary_text_is_kept():
    chance, hint = random.Random(8), re2.compile(pii.HINT)
    pieces = [
        *PLANTED,
        "４１１１",
        "4111",
        "1111",
        "\\n",
        " ",
        "\u00a0",
        "-",
        "\u2011",
        "phone ",
        "555",
        "a",
        "＠",
        *("ｓ", "k", "s", "k－", "hf＿", "Bearer\u00a0", "x7" * 16, "，", "（", "＼n"),
        "b.io",
    ]
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randrange(1, 9)))
        assert hint.search(text) or not any(pii.find_pii(text)), text
    ordinary = {"gen_ai.usage.input_tokens": 123456789, "llm.token_count.prompt": 5, "a": '{ "order":  "1001" } 50%25'}
    assert Redactor().value(ordinary) == ordinary


@pytest.mark.parametrize("key", ["密码（password）", "user[password]", "Login (email)", "password *", "__token__"])
def test_a_name_before_punctuation_is_hidden_in_json_text_as_in_an_object(key):
    hidden = {key: "[redacted]"}
    assert Redactor().value({key: "hush"}) == hidden
    assert json.loads(Redactor().value(json.dumps({key: "hush"}, ensure_ascii=False))) == hidden


def test_a_trace_is_sampled_whole_however_its_spans_arrive(url, store, namespace):
    risks = {trace: ("low", "medium", "critical")[trace % 3] for trace in range(1, 901)}
    # A low root must not lose a trace that an earlier span made critical.
    early = [tool(t, 2, "early", {"evalops.risk": risk} if risk == "critical" else {}) for t, risk in risks.items()]
    roots = [exchange(t, attributes={} if risk == "medium" else {"evalops.risk": "low"}) for t, risk in risks.items()]
    late = [tool(trace, 3, "late", ago=4) for trace in risks]
    for spans in (early, roots, late, early):
        assert post(url, request(*spans)).status == 200
    found = rows(store, namespace)
    assert {tuple(call["name"] for call in row["trace"]["toolCalls"]) for row in found} == {("early", "late")}
    kept = [sum(row.get("risk", "medium") == risk for row in found) for risk in ("low", "medium", "critical")]
    assert kept == [pytest.approx(30, abs=15), pytest.approx(150, abs=30), 300]
    assert sum(b'"late"' in line for line in stored_lines(store / namespace)) == len(found)


def test_bad_spans_are_a_partial_success_and_leave_their_trace_unknown(url, store, namespace):
    huge = tool(1, 2, "refund", {"gen_ai.tool.call.result": "x" * (2 << 20)})
    reply = post(url, request(exchange(1), huge, exchange(0), resource={"evalops.risk": "high"}))
    assert (reply.status, reply.json()["partialSuccess"]["rejectedSpans"]) == (200, "2")
    (row,) = rows(store, namespace)
    assert not row.keys() & {"output", "trace"}
    assert (post(url, {}).data, post(url, b"", PROTOBUF).data) == (b"{}", b"")


def test_bad_requests_are_refused_as_the_specification_says(url, store, namespace):
    refusals = [
        (400, b"{", JSON, {}),
        (400, b'{"resourceSpans": 1}', JSON, {}),
        (
            400,
            b'{"resourceSpans": [{"resource": {"attributes": [{"value": ' + b'{"arrayValue": {"values": [' * 9999,
            JSON,
            {},
        ),
        (400, b"\xff\xff", PROTOBUF, {}),
        (400, gzip.compress(b"{}")[:-6], JSON, GZIP),
        (413, gzip.compress(bytes(MAX_BYTES)) * 64, PROTOBUF, GZIP),
        (413, bytes(MAX_BYTES + 1), PROTOBUF, {}),
        (413, iter([bytes(1 << 20)] * 17), PROTOBUF, {}),
        (413, request(*[{}] * 50_001), JSON, {}),
        (415, b"{}", JSON, {"Content-Encoding": "br"}),
    ]
    with ThreadPoolExecutor(4) as senders:
        replies = senders.map(lambda each: post(url, each[1], each[2], **each[3]), refusals[:6])
        replies = [*replies, *(post(url, body, kind, **headers) for _, body, kind, headers in refusals[6:])]
    for (status, _, kind, _), reply in zip(refusals, replies, strict=True):
        assert (reply.status, reply.headers["Content-Type"]) == (status, kind), reply.data
        assert reply.json()["message"] if kind == JSON else Status.FromString(reply.data).message
    assert stored_lines(store / namespace) == []


def nested(*fields, content):
    """Protobuf's encoding of messages within each other."""
    for field in reversed(fields):
        content = bytes([field << 3 | 2]) + BytesValue(value=content).SerializeToString()[1:]
    return content


@pytest.mark.parametrize("path", [(), (1,), (1, 1), (1, 2, 2), (1, 2, 2, 9, 2, 5), None])
def test_a_flood_of_empty_elements_is_refused_by_its_count(url, path):
    if path is None:
        body, kind = b'{"resourceSpans": [' + b"{}," * MAX_ELEMENTS + b"{}]}", JSON
    else:
        empty = {(1,): b"\x12\0", (1, 2, 2): b"\x5a\0"}.get(path, b"\x0a\0")
        body, kind = nested(*path, content=empty * (MAX_ELEMENTS + 1)), PROTOBUF
    reply = post(url, body, kind)
    assert (reply.status, b"may have 1,000,000 attributes" in reply.data) == (413, True)


def test_a_full_namespace_is_pushed_back_and_others_go_on(url, receiver):
    address, held = urllib3.util.parse_url(url), []
    for _ in range(2):  # uploads that have begun, and take up the namespace's room
        held.append(connection := urllib3.connection.HTTPConnection(address.host, address.port))
        connection.request("POST", address.path, b"{", {"Content-Type": JSON, "Content-Length": str(MAX_BYTES)})
    assert post(receiver, {}).status == 200
    refused = post(url, {})
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
    for connection in held:
        connection.close()
    assert post(receiver, {}).status == 200
    assert post(url, {}).status == 200


def test_nothing_is_acknowledged_that_was_not_stored(url, store, namespace):
    (store / namespace).write_text("in the way")
    export = request(exchange(1, attributes={"evalops.risk": "high"}))
    assert post(url, export).status == 503
    (store / namespace).unlink()
    assert (post(url, export).status, len(rows(store, namespace))) == (200, 1)


def test_a_kill_loses_nothing_that_was_acknowledged(tmp_path):
    acknowledged = []

    def send(url, sender):
        with suppress(urllib3.exceptions.HTTPError):
            for first in range(sender * 10**6, (sender + 1) * 10**6, 100):
                if post(url, request(*map(exchange, traces := range(first, first + 100)))).status == 200:
                    acknowledged.extend(traces)

    with ThreadPoolExecutor(6) as senders, running(tmp_path) as receiver:
        for sender in range(1, 7):
            senders.submit(send, receiver.url, sender)
        deadline = time.monotonic() + PATIENCE
        while len(acknowledged) < 5000 and time.monotonic() < deadline:
            time.sleep(0.01)
    assert len(acknowledged) >= 5000
    assert {int(json.loads(line)["trace"], 16) for line in stored_lines(tmp_path)} >= set(acknowledged)
    assert len(list(tmp_path.rglob("*.zst"))) < len(acknowledged) / 100  # requests shared their commits


def test_spans_are_stored_on_s3_and_expire_there(s3_location):
    with running(s3_location) as receiver:
        assert post(receiver.url, request(exchange(1, "asked"))).status == 200
    archive = Archive(open_store(s3_location))
    assert [row["input"] for row in rows_in(archive, "_local", time.time() - HOUR, time.time())] == ["asked"]
    archive.forget(*archive.hours()[0])
    assert (archive.hours(), list(open_store(s3_location).walk("_local"))) == ([], [])
