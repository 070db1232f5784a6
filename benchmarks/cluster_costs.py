"""The operator's unit costs, from which docs/performance.md computes the limits of a very large run.

Those of a request and of a pod are read from the cgroup of the operator on the test cluster. The rest are of the same
code in a process of this machine, on a directory and on SeaweedFS.
"""

import os
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

import msgspec

from benchmarks.gateway import plan_of, result_line
from benchmarks.on_cluster import cpu_seconds, namespaces, operator_uid, print_table
from evalops.api.run import EvalRun
from evalops.kube.api import Api
from evalops.kube.names import GATEWAY_AUDIENCE, READER_ACCOUNT, TOKEN_HEADER
from evalops.lifecycle.conclude import recompute
from evalops.lifecycle.ledger import Ledger
from evalops.planning.pin import pin
from evalops.store import open_store
from evalops.store.evidence import Evidence, decode_result
from evalops.store.lines import Spool, compress
from tests import s3_server
from tests.cluster.evaluations import definitions, metric, questions, run
from tests.cluster.machine import environment
from tests.cluster.promotion import PROXY

RESULTS, SHARDS, IN_A_BATCH, OBJECTS = 500_000, 1000, 500, 300
PODS, TOKENS, WATCHED_SECONDS = 100, 200, 8


def _peak_bytes():
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def _cost(step, folder):
    peak, started = _peak_bytes(), time.process_time()
    step(Evidence(open_store(folder), "team"), plan_of("large", RESULTS, 1))
    return time.process_time() - started, _peak_bytes() - peak


def pinning(evidence, plan):
    spec = plan.spec.model_copy(update={"execution": plan.spec.execution.model_copy(update={"shards": SHARDS})})
    asked = EvalRun.model_construct(metadata=plan.run.model_copy(update={"uid": "pinned"}), spec=spec)
    assert pin(asked, plan.inputs, evidence).results == RESULTS


def taking(evidence, plan):
    ledger = Ledger(evidence.run("large"), plan)
    for number in range(RESULTS // IN_A_BATCH):
        with evidence.run("sent").open(f"results/{number:08}.jsonl.zst") as file:
            ledger.accept(0, file.read())
    assert ledger.ending.phase == "Completed"


def recounting(evidence, plan):
    assert Ledger(evidence.run("sent"), plan).done == RESULTS


def concluding(evidence, plan):
    assert recompute(evidence, plan).verdicts[0].outcome == "passed"


def of_a_result(folder):
    evidence, plan = Evidence(open_store(folder), "team"), plan_of("large", RESULTS, 1)
    with Spool() as cases:
        for number in range(RESULTS // IN_A_BATCH):
            lines = list(map(result_line, range(number * IN_A_BATCH, (number + 1) * IN_A_BATCH)))
            evidence.run("sent").put_batch(number, compress(b"".join(lines)))
            cases.write(msgspec.json.Encoder().encode_lines([decode_result(line).case for line in lines]))
        evidence.put_cases(plan.inputs.datasets[0].digest, cases.finish())
    for step in (pinning, taking, recounting, concluding):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            cpu, memory = fresh.submit(_cost, step, folder).result()
        yield f"A result: {step.__name__}", f"{cpu / RESULTS * 1e6:.1f} µs; {memory / 2**20:.0f} MiB for {RESULTS:,}"
    for name, path in (("its line of a work list", "pinned/work"), ("stored", "large/results")):
        size = sum(file.stat().st_size for file in Path(folder, "team/runs", path).rglob("*.zst"))
        yield f"A result: {name}", f"{size / RESULTS:.0f} bytes, packed"
    yield "A result: as JSON", f"{len(result_line(RESULTS))} bytes"
    yield "The plan, which each pod downloads", f"{len(msgspec.json.encode(plan.dump())):,} bytes"


def of_an_object(name, location):
    evidence, batch = Evidence(open_store(location), "team").run("objects"), compress(result_line(0) * 16)
    moments = [time.perf_counter()]
    for number in range(OBJECTS):
        assert evidence.put_batch(number, batch)
    moments.append(time.perf_counter())
    for number in range(OBJECTS):
        assert len(list(evidence.batch(number))) == 16
    moments.append(time.perf_counter())
    assert evidence.batches() == OBJECTS
    moments.append(time.perf_counter())
    write, read, listed = ((end - start) / OBJECTS * 1000 for start, end in pairwise(moments))
    return f"An object in {name}", f"{write:.2f} ms to write, {read:.2f} to read, {listed:.3f} in a list (wall time)"


def of_a_pod(kube):
    """Pods are not watched, but listed in each pass while some shard is silent. These are: they find no node."""
    operator, counted = operator_uid(), 'evalops_reconciles_total{kind="EvalRun"'

    def pass_over(name, pods):
        kube.apply(run(name, execution={"shards": pods, "pod": {"nodeSelector": {"disk": "none"}}}))
        kube.until(lambda: len(kube.items("pods", f"evalops.io/run={name}")) == pods, "its pods to be made")
        passes, cpu = metric(counted), cpu_seconds(operator)
        time.sleep(WATCHED_SECONDS)
        cost = (cpu_seconds(operator) - cpu) / (metric(counted) - passes)
        kube.kubectl("delete", "evalrun", name)
        return cost

    one, many = pass_over("one", 1), pass_over("many", PODS)
    yield "A pass over a run that has a silent shard", f"{one * 1000:.0f} ms"
    yield "A pod in such a pass", f"{(many - one) / (PODS - 1) * 1e6:.0f} µs"


def of_a_request(kube):
    """A reader's, since only a kubelet can get a runner's token. A runner's review makes three calls."""
    api, operator = Api.of_user(), operator_uid()
    kube.wait("serviceaccount", READER_ACCOUNT)
    path = f"/api/v1/namespaces/{kube.namespace}/serviceaccounts/{READER_ACCOUNT}/token"
    asked = {"spec": {"audiences": [GATEWAY_AUDIENCE]}}
    tokens = [api.call("POST", path, asked)["status"]["token"] for _ in range(TOKENS)]

    def cost_of_asking():
        cpu = cpu_seconds(operator)
        for token in tokens:
            reply = api.send("GET", f"{PROXY}/v1/namespaces/{kube.namespace}/folders/none", None, {TOKEN_HEADER: token})
            assert reply.data == b"[]"
        return (cpu_seconds(operator) - cpu) / TOKENS

    first, later = cost_of_asking(), cost_of_asking()
    yield "A request with a known token", f"{later * 1e6:.0f} µs"
    yield "A token's review, in two calls to the API server", f"{(first - later) * 1000:.1f} ms"


def main():
    with tempfile.TemporaryDirectory() as folder, s3_server.serving() as endpoint:
        os.environ.update(s3_server.aws_environment(endpoint) | environment())
        stores = {"a directory": folder, "SeaweedFS on loopback": f"s3://{s3_server.BUCKET}"}
        costs = [*of_a_result(folder), *(of_an_object(*store) for store in stores.items())]
    with namespaces(1) as (_, kube):
        kube.apply(*definitions(questions(PODS)))
        costs += [*of_a_request(kube), *of_a_pod(kube)]
    print_table(["Unit", "Cost, in CPU time unless it says otherwise"], *costs)


if __name__ == "__main__":
    main()
