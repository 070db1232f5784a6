"""What the benchmarks on the test cluster share."""

import json
import secrets
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import EVALOPS
from tests.cluster import lifecycle
from tests.cluster.kube import Kube
from tests.cluster.machine import locked, run
from tests.project import manifest

MIB = 1 << 20

# It echoes the question. A model's name is DELAY-CROWD: no call is answered until CROWD are waiting.
MODEL_SERVER = """
import asyncio, os, time, uvloop
from aiohttp import web

models, doors = {}, {}

async def chat(request):
    body = await request.json()
    name = body["model"]
    delay, crowd = map(float, name.split("-"))
    if name not in models:
        models[name], doors[name] = {"calls": 0}, asyncio.Event()
    seen = models[name]
    seen["calls"] += 1
    if seen["calls"] == crowd:
        seen["opened"] = time.time()
        doors[name].set()
    await doors[name].wait()
    await asyncio.sleep(delay)
    seen["last"] = time.time()
    message = {"role": "assistant", "content": body["messages"][-1]["content"]}
    return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})

async def report(request):
    return web.json_response(models)

app = web.Application()
app.add_routes([web.post("/v1/chat/completions", chat), web.get("/report", report)])
web.run_app(app, port=int(os.environ["PORT"]), access_log=None, backlog=2048, loop=uvloop.new_event_loop())
"""


@contextmanager
def namespaces(count):
    """Holds the cluster, and gives the runner's image and so many fresh namespaces."""
    with locked("cluster"):
        image = lifecycle.up().images["runner"]
        spaces = [Kube(f"bench-{secrets.token_hex(4)}") for _ in range(count)]
        try:
            for kube in spaces:
                kube.create_namespace()
            yield image, *spaces
        finally:
            # To the end, since the next benchmark needs a quiet machine.
            Kube().kubectl("delete", "namespace", *(kube.namespace for kube in spaces), "--ignore-not-found")


def pushed(kube, name, rows):
    """The manifest of a Dataset whose file has been uploaded. The namespace must hold an evalops object."""
    kube.wait("serviceaccount", "evalops-writer")
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
        file.flush()
        digest = run(EVALOPS, "dataset", "push", file.name, "-n", kube.namespace).stdout.strip()
    return manifest("Dataset", name, source={"digest": digest})


def await_pass(kube, name):
    kube.kubectl("wait", "--for=condition=Ready", f"evalrun/{name}", "--timeout=300s")


def print_table(header, *rows):
    print()
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def pod_cgroups(controller):
    """By the pod's UID."""
    listed = Path("/var/lib/kube-node/cgroups")
    if not listed.exists():
        sys.exit("This benchmark reads pods' cgroups, which it finds only on kube-node.")
    (node,) = (line for line in listed.read_text().split() if f"/{controller}/" in line)
    return {folder.name.removeprefix("pod"): folder for folder in Path(node).glob("kubepods/*/pod*")}


def operator_uid():
    (pod,) = (pod for pod in Kube().items("pods") if "deletionTimestamp" not in pod["metadata"])
    return pod["metadata"]["uid"]


def cpu_seconds(pod_uid):
    return int((pod_cgroups("cpuacct")[pod_uid] / "cpuacct.usage").read_text()) / 1e9


@dataclass
class Peak:
    """Of a whole pod, in MiB."""

    own: float = 0  # anonymous memory and tmpfs, which the kernel cannot take back
    cache: float = 0
    charged: float = 0  # the kernel's own high-water mark since the pod began: both of those, and kernel memory
    busy_until: float = 0  # when a Python process was last seen in it


@contextmanager
def peaks():
    """Gives each pod's Peak by its UID, sampled 20 times a second while the block lasts."""
    found, is_over = defaultdict(Peak), threading.Event()

    def note(peak, cgroup):
        stat = {key: int(size) / MIB for key, size in map(str.split, (cgroup / "memory.stat").read_text().splitlines())}
        peak.own = max(peak.own, stat["total_rss"] + stat["total_shmem"])
        peak.cache = max(peak.cache, stat["total_cache"] - stat["total_shmem"])
        peak.charged = int((cgroup / "memory.max_usage_in_bytes").read_text()) / MIB
        if stat["total_rss"] > 10:
            peak.busy_until = time.time()

    def sample():
        while not is_over.wait(0.05):
            with suppress(OSError):  # a pod has just gone
                for uid, cgroup in pod_cgroups("memory").items():
                    note(found[uid], cgroup)

    pod_cgroups("memory")
    (sampler := threading.Thread(target=sample)).start()
    try:
        yield found
    finally:
        is_over.set()
        sampler.join()
