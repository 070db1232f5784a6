"""Runs for the cluster tests, and a model that counts its calls."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

from tests.cluster.kube import Kube, condition
from tests.project import ROOT, evaluation, manifest

EXAMPLE = ROOT / "examples/refund-recorded"
UNFINISHED = ("Pending", "Queued", "Running")
RIGHT = [{"input": "1 + 1", "expected": "2", "output": "2"}]
WRONG = [{"input": "1 + 1", "expected": "2", "output": "3"}]

# It echoes the question. The model's name is how long that takes, or `refuse`; a suffix tells callers apart.
COUNTING_MODEL = """
import asyncio, collections, os
from aiohttp import web

calls, busy = collections.defaultdict(collections.Counter), collections.Counter()
crowds = collections.defaultdict(list)  # the calls in flight as each one began

async def chat(request):
    body = await request.json()
    model, question = body["model"], body["messages"][-1]["content"]
    if model == "refuse" or request.headers.get("Authorization", "Bearer right") != "Bearer right":
        return web.json_response({"error": {"message": "bad key"}}, status=401)
    calls[model][question] += 1
    busy[model] += 1
    crowds[model].append(busy[model])
    await asyncio.sleep(float(model.partition("-")[0]))
    busy[model] -= 1
    message = {"role": "assistant", "content": question}
    return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})

async def report(request):
    return web.json_response({"calls": calls, "crowds": crowds})

app = web.Application()
app.add_routes([web.post("/v1/chat/completions", chat), web.get("/report", report)])
web.run_app(app, port=int(os.environ["PORT"]), access_log=None)
"""


def definitions(rows=RIGHT):
    """Dataset `cases`, Evaluator `check` and Gate `release`."""
    return evaluation(rows)[:3]


def questions(count):
    return [{"input": f"q{n}", "expected": f"q{n}"} for n in range(count)]


def run(name, **spec):
    return evaluation(RIGHT, **spec)[3] | {"metadata": {"name": name}}


def model_run(name, model, provider="llm", **execution):
    return run(name, target={"model": {"provider": provider, "name": model}}, execution=execution)


def provider(url, name="llm", **spec):
    address = urlsplit(url)
    if address.hostname.replace(".", "").isdecimal():  # the node's, which no run reaches by default
        spec.setdefault(
            "egress", [{"to": [{"ipBlock": {"cidr": f"{address.hostname}/32"}}], "ports": [{"port": address.port}]}]
        )
    return manifest("Provider", name, protocol="openai", url=f"{url}/v1", **spec)


def report_of(server):
    return json.loads(server.get("/report"))


def ended(kube, name):
    return kube.wait("evalrun", name, lambda found: found["status"]["phase"] not in UNFINISHED)


def with_reason(kube, kind, name, reason):
    """The Ready condition, once it has this reason."""
    return condition(kube.wait(kind, name, lambda found: condition(found, "Ready")["reason"] == reason), "Ready")


def assert_stalled(kube, name, reason, *words):
    stalled = condition(ended(kube, name), "Stalled")
    assert stalled.get("reason") == reason, (name, kube.get("evalrun", name)["status"])
    assert all(word in stalled["message"] for word in words), stalled
    assert outcome(kube, name) == "error"


def done_at_least(kube, name, count):
    return kube.wait("evalrun", name, lambda found: found["status"]["progress"]["done"] >= count)


def outcome(kube, name, gate="release"):
    return kube.get("gateresult", f"{name}.{gate}")["status"]["outcome"]


def live_pods(kube, name):
    pods = kube.items("pods", f"evalops.io/run={name}")
    active = [pod for pod in pods if pod["status"]["phase"] in ("Pending", "Running")]
    return [pod["metadata"]["name"] for pod in active if "deletionTimestamp" not in pod["metadata"]]


def side_by_side(*steps):
    with ThreadPoolExecutor(len(steps)) as pool:
        return [future.result() for future in [pool.submit(step) for step in steps]]


def metric(name):
    """The sum of the operator's samples whose name and labels start like this."""
    system = Kube()
    path = f"/api/v1/namespaces/{system.namespace}/services/evalops:metrics/proxy/metrics"
    lines = system.kubectl("get", "--raw", path).stdout.splitlines()
    return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))


def await_operator():
    Kube().kubectl("rollout", "status", "deployment/evalops", "--timeout=150s")


@contextmanager
def operator_down():
    system = Kube()
    system.kubectl("scale", "deployment/evalops", "--replicas=0")
    try:
        system.until(lambda: not system.items("pods"), "the operator to stop")
        yield
    finally:
        system.kubectl("scale", "deployment/evalops", "--replicas=1")
        await_operator()
