"""Throughput against shards, where the target's latency is the limit. It needs the test cluster."""

import json
import sys
import time

from benchmarks.on_cluster import MODEL_SERVER, await_pass, namespaces, print_table
from tests.cluster.evaluations import definitions, provider, questions, run
from tests.cluster.servers import serve

SHARDS = (1, 2, 4, 8, 16, 32)
LATENCY, CONCURRENCY, ROUNDS = 1, 32, 10
LEAST_OF_IDEAL = 0.85


def measure(kube, server, shards):
    """The server answers nobody until every shard is calling, which keeps pods' start-up out of the throughput."""
    name, crowd = f"shards-{shards}", shards * CONCURRENCY
    model = f"{LATENCY}-{crowd}"
    execution = {"shards": shards, "concurrency": CONCURRENCY, "resources": {"requests": {"cpu": "10m"}}}
    target, applied = {"model": {"provider": "llm", "name": model}}, time.time()
    kube.apply(run(name, target=target, repeats=shards * ROUNDS, execution=execution))
    await_pass(kube, name)
    ended, seen = time.time(), json.loads(server.get("/report"))[model]
    assert kube.get("evalrun", name)["status"]["summary"]["passed"] == seen["calls"] == crowd * ROUNDS
    return seen["calls"] / (seen["last"] - seen["opened"]), seen["opened"] - applied, ended - seen["last"]


def main():
    with namespaces(1) as (image, kube):
        server = serve(kube, image, MODEL_SERVER)
        kube.apply(provider(server.url), *definitions(questions(CONCURRENCY)))
        measured = {shards: measure(kube, server, shards) for shards in SHARDS}
    shares = {shards: rate * LATENCY / (shards * CONCURRENCY) for shards, (rate, *_) in measured.items()}
    print_table(
        ["Shards", "Cases a second", "Of the ideal", "Apply until every pod calls, s", "Last reply to verdict, s"],
        *(
            [shards, f"{rate:,.0f}", f"{shares[shards]:.0%}", f"{start:.1f}", f"{end:.1f}"]
            for shards, (rate, start, end) in measured.items()
        ),
    )
    sys.exit(min(shares.values()) < LEAST_OF_IDEAL)


if __name__ == "__main__":
    main()
