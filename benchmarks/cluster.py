"""From `kubectl apply` to a final GateResult, against a bare Job of as many pods. It needs the test cluster."""

import statistics
import sys
import time

from benchmarks.on_cluster import await_pass, namespaces, print_table
from tests.cluster.kube import UID
from tests.project import evaluation

CASES, SHARDS, ROUNDS = 1000, 4, 5
ALLOWANCE_SECONDS = 1


def evaluate(kube, name):
    """Everything is new in each round, so that reading the dataset is timed too."""
    rows = [{"input": f"{name} {n}", "expected": str(n), "output": str(n)} for n in range(CASES)]
    references = {"datasets": [name], "evaluators": [name], "gates": [name]}
    manifests = evaluation(rows, **references, execution={"shards": SHARDS})
    kube.apply(*(manifest | {"metadata": {"name": name}} for manifest in manifests))
    await_pass(kube, name)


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


def main():
    with namespaces(1) as (image, kube):
        rounds = [(timed(kube, evaluate, f"run-{n}"), timed(kube, bare_job, f"bare-{n}", image)) for n in range(ROUNDS)]
    ours, bare = map(statistics.median, zip(*rounds, strict=True))
    print_table(
        ["Measure", f"Seconds, median of {ROUNDS}"],
        [f"`kubectl apply` to the verdict, {CASES:,} recorded cases in {SHARDS} shards", f"{ours:.2f}"],
        [f"A bare Job of {SHARDS} pods of the same image, to Complete", f"{bare:.2f}"],
        [f"The difference (target: at most +{ALLOWANCE_SECONDS})", f"{ours - bare:+.2f}"],
    )
    sys.exit(ours - bare > ALLOWANCE_SECONDS)


if __name__ == "__main__":
    main()
