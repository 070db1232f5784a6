"""A million cases read by the operator, while another namespace's run goes on. It needs the test cluster."""

import json
import secrets
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.cluster import evaluate, timed
from benchmarks.datasets import MAX_MEBIBYTES, rows
from benchmarks.measure import EVALOPS
from tests.cluster import lifecycle
from tests.cluster.kube import Kube
from tests.cluster.machine import environment, locked, run
from tests.project import manifest

CASES = 1_000_000
# In the operator's container, until its input ends: the highest peak of the fork server's children.
WATCH = """
import pathlib, select, sys
peak = 0
while not select.select([sys.stdin], [], [], 0.2)[0]:
    for file in pathlib.Path("/proc").glob("[0-9]*/status"):
        try:
            status = dict(line.split(":", 1) for line in file.read_text().splitlines())
        except OSError:
            continue
        if int(status["PPid"]) > 1:
            peak = max(peak, int(status.get("VmHWM", "0").split()[0]))
print(peak)
"""


def ingest(kube, digest):
    started = time.perf_counter()
    kube.apply(manifest("Dataset", "large", source={"digest": digest}))
    kube.kubectl("wait", "--for=condition=Ready", "dataset/large", "--timeout=300s")
    return time.perf_counter() - started


def measure(large, other, file):
    large.apply(manifest("Gate", "first", rules=[{"name": "all", "metric": "passRate", "min": 1}]))
    large.wait("serviceaccount", "evalops-writer")
    digest = run(EVALOPS, "dataset", "push", file, "-n", large.namespace).stdout.strip()
    alone = timed(other, evaluate, "alone")
    command = ["kubectl", "-n", Kube().namespace, "exec", "-i", "deployment/evalops", "--", "python", "-c", WATCH]
    with (
        subprocess.Popen(command, env=environment(), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watcher,
        ThreadPoolExecutor() as pool,
    ):
        reading = pool.submit(ingest, large, digest)
        beside, took = timed(other, evaluate, "beside"), reading.result()
        peak = int(watcher.communicate(b"\n")[0]) / 1024
    print(f"{large.get('dataset', 'large')['status']['cases']:,} cases, apply to Ready: {took:.1f} s")
    print(f"The worker's peak: {peak:.0f} MiB (target: under {MAX_MEBIBYTES})")
    print(f"Another run, apply to verdict: {alone:.1f} s alone, {beside:.1f} s meanwhile")
    return peak


def main():
    with tempfile.TemporaryDirectory() as folder:
        with (file := Path(folder, "cases.jsonl")).open("w") as lines:
            lines.writelines(json.dumps(row) + "\n" for row in rows(CASES))
        with locked("cluster"):
            lifecycle.up()
            spaces = [Kube(f"bench-{secrets.token_hex(4)}") for _ in range(2)]
            try:
                for kube in spaces:
                    kube.create_namespace()
                peak = measure(*spaces, file)
            finally:
                for kube in spaces:
                    kube.kubectl("delete", "namespace", kube.namespace, "--wait=false", "--ignore-not-found")
    sys.exit(not 0 < peak < MAX_MEBIBYTES)


if __name__ == "__main__":
    main()
