"""The trace receiver's throughput and memory, with both of its processes on one core. Tests start it from here too."""

import asyncio
import base64
import gzip
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
import urllib3
from aiohttp import web
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evalops.api.traces import TracePolicy
from evalops.gateway.receiver import Receiver
from evalops.gateway.traces import TraceRoutes
from evalops.store import open_store
from evalops.store.evidence import LOCAL_NAMESPACE
from evalops.traces.archive import Archive
from evalops.traces.sampling import Keeping

PROTOBUF, JSON = "application/x-protobuf", "application/json"
MIN_RATE, MAX_MEMORY_GROWTH = 5000, 1.5  # for the usual traffic: spans a CPU second, and at ten times as many
WORDS = ["the", "order", "refund", "was", "sent", "to", "your", "account", "within", "days", "of", "delivery", "30"]
CHINESE = ["请问", "怎么退款，", "订单", "已经", "发货了。", "谢谢！"]
RECORDS = [*WORDS * 2, "2027-01-02", "#4821907", "12.50"]


class Traffic(NamedTuple):
    title: str
    requests: int
    spans: int = 512  # a request
    words: int = 160  # a question
    vocabulary: list[str] = WORDS
    kind: str = PROTOBUF


TRAFFIC = (
    Traffic("usual", 15),
    Traffic("usual, ten times as much", 150),
    Traffic("as JSON", 30, kind=JSON),
    Traffic("4 spans a request, each waiting for others to share its write", 40, spans=4),
    Traffic("5,120 spans a request", 3, spans=5120),
    Traffic("ten times the text", 15, words=1600),
    Traffic("Chinese, escaped", 15, vocabulary=CHINESE),
    Traffic("full of dates and order numbers", 15, vocabulary=RECORDS),
)


class Running(NamedTuple):
    url: str
    group: int  # of its processes


async def _serve(store: str, policy: str) -> None:
    """The gateway's route with no cluster behind it: anyone is admitted, and spans go where a laptop looks."""
    keeping = Keeping.of([TracePolicy.model_validate_json(policy)])

    async def admit(request: web.Request, _: str) -> Keeping:
        return keeping

    class Local(Receiver):
        def submit(self, namespace, *rest):
            return super().submit(LOCAL_NAMESPACE if namespace == "local" else namespace, *rest)

    app = web.Application()
    app.add_routes(TraceRoutes(admit, Local(store)).routes())
    runner = web.AppRunner(app, access_log=None, auto_decompress=False)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


@contextmanager
def running(store: Path | str, policy: dict | None = None, core: int | None = None) -> Iterator[Running]:
    """It ends by SIGKILL, with no chance to finish anything."""
    command = [sys.executable, "-m", "benchmarks.receiver", str(store), json.dumps(policy or {})]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[1], process_group=0) as process:
        try:
            port = int(process.stdout.readline())
            if core is not None:
                os.sched_setaffinity(process.pid, {core})
            yield Running(f"http://127.0.0.1:{port}/v1/namespaces/local/otlp/v1/traces", process.pid)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def _request(chance: random.Random, traffic: Traffic) -> ExportTraceServiceRequest:
    """Traces of an agent, two model calls and a tool. One in five holds an e-mail address and a phone number."""

    def messages(role: str, words: int, extra: str = "") -> str:
        text = " ".join(chance.choices(traffic.vocabulary, k=words)) + extra
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    request = ExportTraceServiceRequest()
    group = request.resource_spans.add()
    group.resource.attributes.add(key="service.name", value={"string_value": "shop"})
    spans = group.scope_spans.add().spans
    for number in range(traffic.spans // 4):
        root, personal = chance.randbytes(8), "" if number % 5 else f" I am a{number}@example.com, +44 20 7946 0958"
        for operation in ("chat", "execute_tool", "chat", "invoke_agent"):
            is_root = operation == "invoke_agent"
            span = spans.add(span_id=root if is_root else chance.randbytes(8), parent_span_id=b"" if is_root else root)
            span.name, span.start_time_unix_nano, span.end_time_unix_nano = operation, time.time_ns(), time.time_ns()
            texts = {"operation.name": operation, "request.model": "small-1", "provider.name": "openai"}
            if operation == "execute_tool":
                texts |= {"tool.name": "get_order", "tool.call.arguments": json.dumps({"order": number})}
            else:
                texts["input.messages"] = messages("user", traffic.words, personal)
                texts["output.messages"] = messages("ai", 60)
            for key, text in texts.items():
                span.attributes.add(key=f"gen_ai.{key}", value={"string_value": text})
            for key in ("input_tokens", "output_tokens"):
                span.attributes.add(key=f"gen_ai.usage.{key}", value={"int_value": chance.randrange(900)})
    return request


def _bodies(chance: random.Random, traffic: Traffic) -> tuple[list[bytes], int]:
    """Gzipped requests that differ in their trace ids, and the size of one unpacked."""
    request, mark = _request(chance, traffic), b"trace id is here"
    for span in request.resource_spans[0].scope_spans[0].spans:
        span.trace_id = mark
    plain, spell = request.SerializeToString(), bytes
    if traffic.kind == JSON:
        plain, spell = MessageToJson(request, indent=None).encode(), base64.b64encode

    def body() -> bytes:
        ids = (each for _ in range(traffic.spans // 4) for each in [spell(chance.randbytes(16))] * 4)
        return gzip.compress(re.sub(re.escape(spell(mark)), lambda _: next(ids), plain), 1)

    return [body() for _ in range(traffic.requests)], len(plain)


def _usage(receiver: Running) -> tuple[float, float]:
    """CPU seconds and resident MiB of all its processes."""
    family = [parent := psutil.Process(receiver.group), *parent.children(recursive=True)]
    return sum(sum(each.cpu_times()[:2]) for each in family), sum(each.memory_info().rss for each in family) / 2**20


def main() -> None:
    chance, http = random.Random(8), urllib3.PoolManager(maxsize=4)
    with tempfile.TemporaryDirectory() as store, running(Path(store), core=max(os.sched_getaffinity(0))) as receiver:

        def send(bodies: list[bytes], kind: str, status: int = 200) -> tuple[float, float, float]:
            """Wall seconds, the receiver's CPU seconds, and its MiB afterwards."""
            headers = {"Content-Type": kind, "Content-Encoding": "gzip"}
            before, started = _usage(receiver)[0], time.perf_counter()
            with ThreadPoolExecutor(4) as senders:
                for reply in senders.map(lambda b: http.request("POST", receiver.url, body=b, headers=headers), bodies):
                    if reply.status != status:
                        sys.exit(f"the receiver answered {reply.status}: {reply.data!r}")
            cpu, memory = _usage(receiver)
            return time.perf_counter() - started, cpu - before, memory

        send([gzip.compress(b"{}")], JSON)
        print("| Traffic, from 4 senders | Spans | Bytes a span | Spans a second | A CPU second | MiB afterwards |")
        print("|---|---|---|---|---|---|")
        rates, memories = [], []
        for traffic in TRAFFIC:
            (bodies, size), spans = _bodies(chance, traffic), traffic.requests * traffic.spans
            wall, cpu, memory = send(bodies, traffic.kind)
            rates, memories = [*rates, spans / cpu], [*memories, memory]
            figures = (spans, size / traffic.spans, spans / wall, spans / cpu, memory)
            print(f"| {traffic.title} | {' | '.join(f'{figure:,.0f}' for figure in figures)} |", flush=True)
        floods = {PROTOBUF: b"\x0a\0" * 4_000_000, JSON: b'{"resourceSpans": [' + b"{}," * 4_000_000 + b"{}]}"}
        took = [f"{send([gzip.compress(body)], kind, 413)[1]:.2f}" for kind, body in floods.items()]
        print(f"\nRefusing 4,000,000 empty elements takes {took[0]} CPU seconds in protobuf, and {took[1]} in JSON.")
        stored = leaked = 0
        for _, spans in Archive(open_store(store)).commits(LOCAL_NAMESPACE, 0, time.time()):
            for span in spans:
                stored += 1
                leaked += "@example.com" in span.attributes.get("gen_ai.input.messages", "")
    if leaked or stored != sum(traffic.requests * traffic.spans for traffic in TRAFFIC):
        sys.exit(f"{stored:,} spans were stored, and {leaked:,} of them with an e-mail address")
    if rates[1] < MIN_RATE or memories[1] > MAX_MEMORY_GROWTH * memories[0]:
        sys.exit(f"missed: {MIN_RATE:,} spans a CPU second, in flat memory")


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:])) if sys.argv[1:] else main()
