"""Many EvalRuns at once behind a quota. It needs the test cluster. EVALOPS_QUEUE_RUNS sets how many."""

import os
import sys
import time

from benchmarks.on_cluster import cpu_seconds, namespaces, operator_uid, peaks, print_table
from tests.cluster.evaluations import UNFINISHED, definitions, run
from tests.project import manifest

RUNS, QUOTA = int(os.environ.get("EVALOPS_QUEUE_RUNS", "300")), 12
MAX_MIB, IDLE_SECONDS = 256, 15


def column(kube, field):
    return kube.kubectl("get", "evalruns", f"--output=jsonpath={{.items[*].status.{field}}}").stdout.split()


def writes(kube):
    """The API server's own count of requests that change an evalops object."""
    lines = kube.kubectl("get", "--raw", "/metrics").stdout.splitlines()
    ours = (line for line in lines if line.startswith("apiserver_request_total") and 'group="evalops.io"' in line)
    verbs = [f'verb="{verb}"' for verb in ("POST", "PUT", "PATCH", "APPLY", "DELETE")]
    return sum(float(line.rpartition(" ")[2]) for line in ours if any(verb in line for verb in verbs))


def drain(kube):
    deadline = time.monotonic() + 60 + 10 * RUNS
    while time.monotonic() < deadline:
        phases = column(kube, "phase")
        if len(phases) == RUNS and not set(phases) & set(UNFINISHED):
            return
        time.sleep(5)  # listing them takes the node's CPU too


def main():
    with namespaces(1) as (_, kube), peaks() as pods:
        kube.apply(manifest("EvalPolicy", "team", quota={"runs": QUOTA}), *definitions())
        operator = operator_uid()
        first, started, spent = writes(kube), time.monotonic(), cpu_seconds(operator)
        kube.apply(*(run(f"run-{n}") for n in range(RUNS)))
        drain(kube)
        took, spent = time.monotonic() - started, cpu_seconds(operator) - spent
        if (passed := column(kube, "gates[0].outcome").count("passed")) != RUNS:
            print(kube.kubectl("get", "evalruns").stdout)
        busy = writes(kube)
        time.sleep(IDLE_SECONDS)
        idle = writes(kube) - busy
    peak = pods[operator].own
    print_table(
        [f"{RUNS} runs under `quota.runs: {QUOTA}`", "Figure"],
        ["Passed", f"{passed}, in {took:.0f} s"],
        [f"The operator's pod at its peak (target: under {MAX_MIB})", f"{peak:.0f} MiB"],
        ["Its CPU time", f"{spent / RUNS * 1000:.0f} ms a run"],
        ["Writes of evalops objects", f"{(busy - first) / RUNS:.1f} a run, and {idle:.0f} in {IDLE_SECONDS} idle s"],
    )
    sys.exit(passed != RUNS or not 0 < peak < MAX_MIB or idle > 0)


if __name__ == "__main__":
    main()
