"""The gateway under a run of 100 million results in 1,000 shards, for its first seconds. It needs no cluster.

The routes, the ledger, the store and each shard's outbox are the product's. The shards are tasks of one process that
make up their results, and a token is taken at its word: `cluster_costs` measures its review.
"""

import asyncio
import multiprocessing
import socket
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import aiohttp
import msgspec
import uvloop
from aiohttp import web

from benchmarks.on_cluster import print_table
from evalops.api.base import digest_of
from evalops.api.plan import Plan
from evalops.api.records import Answer, Case, Evaluation, Result, Usage
from evalops.api.wire import Ack
from evalops.gateway.identity import Runner
from evalops.gateway.runs import LiveRuns
from evalops.gateway.shards import ShardRoutes
from evalops.runner.outbox import Outbox
from evalops.store.directory import DirectoryStore
from evalops.store.evidence import Evidence

RESULTS, SHARDS, RATE = 100_000_000, 1000, 32  # a shard's results a second: 32 in flight, and replies after 1 s
WARMING_SECONDS, SECONDS, TICKS = 3, 8, 4
WRITE_SECONDS = {"a directory": 0, "a directory with 25 ms added to a write": 0.025}
LEAST_SHARE = 0.9


def plan_of(name, results, shards):
    """With a Provider's limits and a budget, so that each acknowledgement has shares to work out."""
    pin = {"name": "main", "digest": digest_of("main")}
    target = {"model": {"provider": "main", "name": "model"}}
    provider = {"protocol": "openai", "url": "http://model.invalid/v1", "limits": {"concurrency": 4096}}
    spec = {"datasets": ["main"], "evaluators": ["main"], "target": target, "budget": {"tokens": 10**12}}
    inputs = {
        "datasets": [pin | {"stage": "active"}],
        "evaluators": [pin | {"spec": {"checks": [{"type": "equals"}]}}],
        "gates": [pin | {"spec": {"rules": [{"name": "all", "metric": "passRate", "min": 1}]}}],
        "providers": [pin | {"spec": provider}],
    }
    return Plan.model_validate(
        {"run": {"namespace": "team", "name": name, "uid": name}, "spec": spec, "inputs": inputs}
        | {"candidate": {"target": target, "components": {}}, "digest": pin["digest"], "startedAt": "", "work": "lists"}
        | {"results": results, "shards": shards}
    )


def result_line(seq):
    case = Case(f"case-{seq}", f"Order {seq} had {seq % 97} items at {seq % 89} dollars. What is the refund?", "42")
    answer = Answer("42", usage=Usage(20, 5, 1e-5), latency=1.0)
    result = Result(seq, "main", case, "passed", [Evaluation("passed", "main")], answer=answer)
    return msgspec.json.encode(result) + b"\n"


class SlowStore(DirectoryStore):
    def __init__(self, folder, seconds):
        super().__init__(Path(folder))
        self._seconds = seconds

    def put(self, key, content):
        time.sleep(self._seconds)
        return super().put(key, content)


class Trusting:
    async def runner(self, request):
        run, shard = request.headers["Authorization"].split()
        return Runner("team", run, run, int(shard), shard)


def serve(listener, store):
    runs = LiveRuns(store, lambda *_: None)

    async def totals(_):
        run = await runs.open("team", "large")
        return web.json_response([time.monotonic(), time.process_time(), run.ledger.done])

    app = web.Application()
    app.add_routes([*ShardRoutes(Trusting(), runs).routes(), web.get("/totals", totals)])
    web.run_app(app, sock=listener, access_log=None, print=None, backlog=2 * SHARDS, loop=uvloop.new_event_loop())


async def run_shard(session, plan, shard, waits):
    async def post(batch):
        started, headers = time.monotonic(), {"Authorization": f"{plan.run.uid} {shard}"}
        async with session.post("/v1/shard/results", data=batch, headers=headers, raise_for_status=True) as reply:
            ack = msgspec.json.decode(await reply.read(), type=Ack)
        waits.append(time.monotonic() - started)
        return ack

    async def work():
        due = time.monotonic()
        while True:
            due = max(due + 1 / TICKS, time.monotonic())
            await asyncio.sleep(due - time.monotonic())
            for _ in range(RATE // TICKS):
                outbox.add(result_line(next(seqs)))
            await outbox.drain()

    outbox, seqs = Outbox(post), iter(plan.seqs(shard))
    await asyncio.sleep(shard / plan.shards)
    working = asyncio.create_task(work())
    with suppress(aiohttp.ClientError):  # how it ends: `load` stops the server
        await outbox.deliver()
    working.cancel()


async def load(server, url, large, small, evidence):
    async def totals():
        async with session.get("/totals") as reply:
            return [*await reply.json(), len(waits), evidence.batches()]

    waits, others = [], []
    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(url, connector=connector) as session, asyncio.TaskGroup() as group:
        await totals()
        for shard in range(SHARDS):
            group.create_task(run_shard(session, large, shard, waits))
        await asyncio.sleep(WARMING_SECONDS)
        before = await totals()
        group.create_task(run_shard(session, small, 0, others))
        await asyncio.sleep(SECONDS)
        after = await totals()
        server.kill()
    return [end - start for start, end in zip(before, after, strict=True)], others


def measure(write_seconds):
    large, small = plan_of("large", RESULTS, SHARDS), plan_of("small", 10_000, 1)
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        evidence = Evidence(store := SlowStore(folder, write_seconds), "team")
        for plan in (large, small):
            evidence.run(plan.run.uid).save_plan(plan)
        (server := multiprocessing.Process(target=serve, args=(listener, store))).start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            listener.close()
            totals, others = uvloop.run(load(server, url, large, small, evidence.run("large")))
            seconds, cpu, done, batches, objects = totals
        finally:
            server.kill()
            server.join()
        assert sum(1 for _ in evidence.run("large").results(large)) >= done > 0
    wait = f"over {SECONDS * 1000:,}"
    with suppress(statistics.StatisticsError):
        wait = f"{statistics.median(others) * 1000:,.0f}"
    return done / seconds, f"{batches / seconds:,.0f}", f"{done / objects:,.0f}", f"{cpu / batches * 1e6:,.0f}", wait


def main():
    measured = {name: measure(seconds) for name, seconds in WRITE_SECONDS.items()}
    header = ["Store", f"Results a second, of {SHARDS * RATE:,}", "Batches a second", "Results an object"]
    print_table(
        [*header, "CPU µs a batch", "Another run's acknowledgement, ms"],
        *([name, f"{rate:,.0f}", *rest] for name, (rate, *rest) in measured.items()),
    )
    sys.exit(any(rate < LEAST_SHARE * SHARDS * RATE for rate, *_ in measured.values()))


if __name__ == "__main__":
    main()
