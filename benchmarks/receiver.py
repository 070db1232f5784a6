"""The trace receiver's throughput and memory, with both of its processes on one core. Tests start it from here too."""

import asyncio
import gzip
import json
import os
import random
import resource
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

import urllib3
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evalops.api.traces import TracePolicy
from evalops.gateway.receiver import Receiver
from evalops.gateway.traces import TraceRoutes
from evalops.store import open_store
from evalops.store.evidence import LOCAL_NAMESPACE
from evalops.traces.archive import HOUR, Archive
from evalops.traces.sampling import Keeping
from evalops.traces.windows import rows_in

SPANS_EACH, REQUESTS, ROUNDS = 512, 150, 4
WORDS = ["the", "order", "refund", "was", "sent", "to", "your", "account", "within", "days", "of", "delivery", "30"]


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


def _request(chance: random.Random) -> ExportTraceServiceRequest:
    """Traces of an agent, two model calls and a tool. One in five holds an e-mail address and a phone number."""

    def messages(role: str, words: int, extra: str = "") -> str:
        text = " ".join(chance.choices(WORDS, k=words)) + extra
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    request = ExportTraceServiceRequest()
    group = request.resource_spans.add()
    group.resource.attributes.add(key="service.name", value={"string_value": "shop"})
    spans = group.scope_spans.add().spans
    for number in range(SPANS_EACH // 4):
        root, personal = chance.randbytes(8), "" if number % 5 else f" I am a{number}@example.com, +44 20 7946 0958"
        for operation in ("chat", "execute_tool", "chat", "invoke_agent"):
            is_root = operation == "invoke_agent"
            span = spans.add(span_id=root if is_root else chance.randbytes(8), parent_span_id=b"" if is_root else root)
            span.name, span.start_time_unix_nano, span.end_time_unix_nano = operation, time.time_ns(), time.time_ns()
            texts = {"operation.name": operation, "request.model": "small-1", "provider.name": "openai"}
            if operation == "execute_tool":
                texts |= {"tool.name": "get_order", "tool.call.arguments": json.dumps({"order": number})}
            else:
                texts |= {"input.messages": messages("user", 160, personal), "output.messages": messages("ai", 60)}
            for key, text in texts.items():
                span.attributes.add(key=f"gen_ai.{key}", value={"string_value": text})
            for key in ("input_tokens", "output_tokens"):
                span.attributes.add(key=f"gen_ai.usage.{key}", value={"int_value": chance.randrange(900)})
    return request


def _usage(group: int) -> tuple[float, float]:
    """CPU seconds and resident MiB of a process and its descendants."""
    fields = Path(f"/proc/{group}/stat").read_text().rpartition(")")[2].split()
    children = [int(pid) for file in Path(f"/proc/{group}/task").glob("*/children") for pid in file.read_text().split()]
    own = (
        (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"),
        int(fields[21]) * os.sysconf("SC_PAGESIZE") / 2**20,
    )
    cpu, memory = map(sum, zip(own, *map(_usage, children), strict=True))
    return cpu, memory


def main() -> None:
    chance, http = random.Random(8), urllib3.PoolManager(maxsize=4)
    request, headers = _request(chance), {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}

    def body() -> bytes:
        for number, span in enumerate(spans := request.resource_spans[0].scope_spans[0].spans):
            span.trace_id = spans[number - 1].trace_id if number % 4 else chance.randbytes(16)
        return gzip.compress(request.SerializeToString(), 1)

    with tempfile.TemporaryDirectory() as store, running(Path(store), core=max(os.sched_getaffinity(0))) as receiver:

        def send(content: bytes) -> None:
            assert http.request("POST", receiver.url, body=content, headers=headers).status == 200

        send(body())
        print(f"{request.ByteSize() / SPANS_EACH:,.0f} bytes a span, {SPANS_EACH} spans a request, 4 senders")
        for done in range(1, ROUNDS + 1):
            bodies = [body() for _ in range(REQUESTS)]
            before, started = _usage(receiver.group)[0], time.perf_counter()
            with ThreadPoolExecutor(4) as senders:
                list(senders.map(send, bodies))
            wall, (cpu, memory), spans = time.perf_counter() - started, _usage(receiver.group), REQUESTS * SPANS_EACH
            rates = f"{spans / wall:,.0f} a second, {spans / (cpu - before):,.0f} a CPU second"
            print(f"after {done * spans:,} spans: {rates}, {memory:.0f} MiB")
        started = time.process_time()
        traces = sum(1 for _ in rows_in(Archive(open_store(store)), LOCAL_NAMESPACE, time.time() - HOUR, time.time()))
        rate, peak = 4 * traces / (time.process_time() - started), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"as a window of {traces:,} traces: {rate:,.0f} spans a CPU second, {peak >> 10} MiB with the sender's")


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:])) if sys.argv[1:] else main()
