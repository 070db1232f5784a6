"""Many EvalRuns at once behind a quota. It needs the test cluster. EVALOPS_QUEUE_RUNS sets how many."""

import os
import secrets
import sys
import time
from collections import Counter

from benchmarks.cluster import operator_mib
from tests.cluster import lifecycle
from tests.cluster.evaluations import UNFINISHED, definitions, run
from tests.cluster.kube import Kube
from tests.cluster.machine import locked
from tests.project import manifest

RUNS, QUOTA = int(os.environ.get("EVALOPS_QUEUE_RUNS", "300")), 4
MAX_MIB, IDLE_SECONDS = 256, 15


def column(kube, field):
    return kube.kubectl("get", "evalruns", f"--output=jsonpath={{.items[*].status.{field}}}").stdout.split()


def writes(kube):
    """The API server's own count of requests that change an evalops object."""
    lines = kube.kubectl("get", "--raw", "/metrics").stdout.splitlines()
    ours = (line for line in lines if line.startswith("apiserver_request_total") and 'group="evalops.io"' in line)
    verbs = [f'verb="{verb}"' for verb in ("POST", "PUT", "PATCH", "APPLY", "DELETE")]
    return sum(float(line.rpartition(" ")[2]) for line in ours if any(verb in line for verb in verbs))


def main():
    with locked("cluster"):
        lifecycle.up()
        kube = Kube(f"bench-{secrets.token_hex(4)}")
        kube.create_namespace()
        try:
            kube.apply(manifest("EvalPolicy", "team", quota={"runs": QUOTA}), *definitions())
            first, started, peak = writes(kube), time.monotonic(), 0
            kube.apply(*(run(f"run-{n}") for n in range(RUNS)))
            while time.monotonic() - started < 60 + 10 * RUNS:
                phases, peak = column(kube, "phase"), max(peak, operator_mib())
                if len(phases) == RUNS and not set(phases) & set(UNFINISHED):
                    break
                time.sleep(3)
            took, outcomes = time.monotonic() - started, Counter(column(kube, "gates[0].outcome"))
            if outcomes["passed"] != RUNS:
                print(kube.kubectl("get", "evalruns").stdout)
            busy = writes(kube)
            time.sleep(IDLE_SECONDS)
            idle = writes(kube) - busy
        finally:
            kube.kubectl("delete", "namespace", kube.namespace, "--wait=false")
    print(f"{RUNS} runs under quota.runs {QUOTA}: {outcomes['passed']} passed in {took:.0f} s")
    print(f"The operator's highest working set, sampled: {peak:.0f} MiB (target: under {MAX_MIB})")
    print(
        f"Writes of evalops objects: {(busy - first) / RUNS:.1f} a run, and {idle:.0f} in {IDLE_SECONDS} idle seconds"
    )
    sys.exit(outcomes["passed"] != RUNS or not 0 < peak < MAX_MIB or idle > 0)


if __name__ == "__main__":
    main()
