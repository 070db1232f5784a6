"""Seeded kills of runners, the operator and the store. EVALOPS_CHAOS_RUNS and EVALOPS_CHAOS_SEED vary them."""

import os
import random
import time
from collections import Counter

import pytest

from tests.cluster.evaluations import (
    COUNTING_MODEL,
    UNFINISHED,
    await_operator,
    definitions,
    ended,
    model_run,
    provider,
    report_of,
)
from tests.cluster.test_s3_store import ROWS as MANY_ROWS
from tests.cluster.test_s3_store import bucket, use_s3  # noqa: F401
from tests.project import manifest

RUNS, SEED = int(os.environ.get("EVALOPS_CHAOS_RUNS", "3")), int(os.environ.get("EVALOPS_CHAOS_SEED", "1"))
AT_ONCE, CONCURRENCY, LATENCY = 15, 4, 0.25
ROWS = MANY_ROWS[:100]
GATES = ["release", "lenient"]
LOST_IN_A_KILL = CONCURRENCY + CONCURRENCY / LATENCY  # what is in flight, and a second's worth


class Chaos:
    def __init__(self, kube, system, store):
        self.kube, self.system, self.store = kube, system, store
        self.random = random.Random(SEED)
        self.kills = Counter()
        self.acknowledged = Counter()

    def unfinished(self):
        statuses = {each["metadata"]["name"]: each["status"] for each in self.kube.items("evalruns")}
        for name, status in statuses.items():
            done = status.get("progress", {}).get("done", 0)
            assert done >= self.acknowledged[name], f"{name} lost results that it had acknowledged"
            self.acknowledged[name] = done
        return [name for name, status in statuses.items() if status.get("phase", "Pending") in UNFINISHED]

    def at_work(self):
        return [name for name in self.unfinished() if self.acknowledged[name]]

    def wave(self, names):
        self.kube.apply(*(candidate(name, LATENCY, self.random.choice((1, 1, 1, 2))) for name in names))
        faults = [self.operator, self.bucket, *[self.runner] * (len(names) // 2 + 1)]
        self.kube.until(self.at_work, "the first results")
        for fault in self.random.sample(faults, len(faults)):
            time.sleep(self.random.uniform(0, 1.5))
            if self.unfinished():
                fault()
        self.kube.until(lambda: time.sleep(1) or not self.unfinished(), "the runs to end", 240)

    def runner(self):
        pods = [pod for pod in self.kube.items("pods", "evalops.io/run") if pod["status"]["phase"] == "Running"]
        if pods := [pod["metadata"] for pod in pods if "deletionTimestamp" not in pod["metadata"]]:
            pod = self.random.choice(pods)
            self.kube.kubectl("delete", "pod", pod["name"], "--grace-period=0", "--force", "--wait=false")
            self.kills.update(("runner", pod["labels"]["evalops.io/run"]))

    def operator(self):
        self.system.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false")
        self.kills["operator"] += 1

    def bucket(self):
        self.store.stop()
        self.store.start()
        self.kills["store"] += 1


def candidate(name, latency, shards):
    run = model_run(name, f"{latency}-{name}", shards=shards, concurrency=CONCURRENCY // shards, retries=10)
    return run | {"spec": run["spec"] | {"gates": GATES}}


@pytest.mark.disruptive
def test_kills_change_no_verdict_and_repeat_only_what_was_in_flight(kube, system, serve, project, bucket, use_s3):  # noqa: F811
    def measured(name):
        assert ended(kube, name)["status"]["phase"] == "Completed"
        verdicts = [each["status"] for each in kube.items("gateresults", f"evalops.io/run={name}")]
        results = project.results(name, "-n", kube.namespace)
        return [(each["outcome"], each["rules"]) for each in verdicts], sorted(
            (each["caseId"], each["output"], each["outcome"]) for each in results
        )

    use_s3()
    model = serve(COUNTING_MODEL)
    bucket.put("first", "A new server is slow to take its first objects.")
    lenient = manifest("Gate", "lenient", rules=[{"name": "most", "metric": "passRate", "min": 0.85}])
    kube.apply(*definitions(ROWS), lenient, provider(model.url), candidate("undisturbed", 0, 1))
    expected = measured("undisturbed")
    assert ([outcome for outcome, _ in expected[0]], len(expected[1])) == (["passed", "blocked"], len(ROWS))

    chaos, names = Chaos(kube, system, bucket), [f"run-{number}" for number in range(RUNS)]
    for start in range(0, RUNS, AT_ONCE):
        chaos.wave(names[start : start + AT_ONCE])
    await_operator()
    assert all(chaos.kills[victim] for victim in ("runner", "operator", "store")), chaos.kills

    calls = report_of(model)["calls"]
    repeated = {name: sum(calls[f"{LATENCY}-{name}"].values()) - len(ROWS) for name in names}
    for name in names:
        assert measured(name) == expected, name
        assert 0 <= repeated[name] <= chaos.kills[name] * LOST_IN_A_KILL, (name, chaos.kills, repeated)
