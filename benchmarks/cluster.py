"""From `kubectl apply` to a final GateResult, against a bare Job of as many pods. It needs the test cluster."""

import json
import secrets
import statistics
import sys
import time

from tests.cluster import lifecycle
from tests.cluster.kube import UID, Kube
from tests.cluster.machine import locked
from tests.project import evaluation

CASES, SHARDS, ROUNDS = 1000, 4, 5
ALLOWANCE_SECONDS = 1


def evaluate(kube, name):
    """Everything is new in each round, so that reading the dataset is timed too."""
    rows = [{"input": f"{name} {n}", "expected": str(n), "output": str(n)} for n in range(CASES)]
    references = {"datasets": [name], "evaluators": [name], "gates": [name]}
    manifests = evaluation(rows, **references, execution={"shards": SHARDS})
    kube.apply(*(manifest | {"metadata": {"name": name}} for manifest in manifests))
    kube.kubectl("wait", "--for=condition=Ready", f"evalrun/{name}", "--timeout=120s")


def bare_job(kube, name, image):
    container = {
        "name": "bare",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["true"],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    security = {"runAsNonRoot": True, "runAsUser": UID, "seccompProfile": {"type": "RuntimeDefault"}}
    pod = {"containers": [container], "restartPolicy": "Never", "securityContext": security}
    spec = {"completionMode": "Indexed", "completions": SHARDS, "parallelism": SHARDS, "template": {"spec": pod}}
    kube.apply({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec})
    kube.kubectl("wait", "--for=condition=Complete", f"job/{name}", "--timeout=120s")


def timed(kube, step, *arguments):
    started = time.perf_counter()
    step(kube, *arguments)
    took = time.perf_counter() - started
    kube.kubectl("wait", "--for=condition=Complete", "jobs", "--all", "--timeout=120s")  # a quiet node for the next
    return took


def operator_mib():
    """The working set of the operator's container, workers included, as the kubelet reports it."""
    system = Kube()
    (pod,) = system.items("pods")
    summary = system.kubectl("get", "--raw", f"/api/v1/nodes/{pod['spec']['nodeName']}/proxy/stats/summary").stdout
    stats = next(found for found in json.loads(summary)["pods"] if found["podRef"]["uid"] == pod["metadata"]["uid"])
    return stats["memory"]["workingSetBytes"] / 2**20


def main():
    with locked("cluster"):
        image = lifecycle.up().images["runner"]
        kube = Kube(f"bench-{secrets.token_hex(4)}")
        kube.create_namespace()
        try:
            rounds = [
                (timed(kube, evaluate, f"run-{n}"), timed(kube, bare_job, f"bare-{n}", image)) for n in range(ROUNDS)
            ]
            memory = operator_mib()
        finally:
            kube.kubectl("delete", "namespace", kube.namespace, "--wait=false")
    ours, bare = map(statistics.median, zip(*rounds, strict=True))
    print(f"{CASES:,} cases in {SHARDS} shards, apply to verdict: {ours:.2f} s (median of {ROUNDS})")
    print(f"A bare Job of {SHARDS} pods, apply to Complete: {bare:.2f} s")
    print(f"Difference: {ours - bare:+.2f} s (target: at most +{ALLOWANCE_SECONDS} s)")
    print(f"The operator afterwards: {memory:.0f} MiB")
    sys.exit(ours - bare > ALLOWANCE_SECONDS)


if __name__ == "__main__":
    main()
