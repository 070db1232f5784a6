"""Each way of being stuck has a reason and an end. test_mistakes.py has the missing Secret and the missing node."""

import json

from tests.cluster.evaluations import (
    assert_stalled,
    definitions,
    done_at_least,
    ended,
    live_pods,
    outcome,
    questions,
    run,
    side_by_side,
    with_reason,
)
from tests.cluster.kube import condition
from tests.project import manifest

# It echoes, after as many seconds as the path says. At /0, the reply to q7 takes hundreds of MiB to parse.
AGENT = """
import asyncio, os
from aiohttp import web

async def answer(request):
    question = (await request.json())["input"]
    await asyncio.sleep(float(request.match_info["seconds"]))
    if (request.path, question) == ("/0", "q7"):
        return web.Response(body=b'{"output": "q7", "more": [' + b"[[]]," * 3_000_000 + b"0]}")
    return web.json_response({"output": question})

app = web.Application()
app.add_routes([web.post("/{seconds}", answer)])
web.run_app(app, port=int(os.environ["PORT"]), access_log=None)
"""
CASES = 40


def agent_run(name, seconds, **execution):
    return run(name, target={"service": {"provider": "agent", "path": f"/{seconds}"}}, execution=execution)


def set_suspended(kube, name, suspend):
    (job,) = kube.until(lambda: kube.items("jobs", f"evalops.io/run={name}"), f"the Job of {name}")
    kube.kubectl("patch", "job", job["metadata"]["name"], "--patch", json.dumps({"spec": {"suspend": suspend}}))
    return job["metadata"]["name"]


def test_every_wait_has_a_reason_and_an_end(kube, new_namespace, system, serve, images, project):
    crashing = {"image": images["runner"], "command": ["false"]}
    kube.apply(
        manifest("Provider", "agent", protocol="http", url=serve(AGENT).url),
        *definitions(questions(CASES)),
        agent_run("poisoned", 0, resources={"limits": {"memory": "200Mi"}}),
        agent_run("evicted", 0.3, concurrency=1, retries=0),
        agent_run("unstored", 2, concurrency=1, startDeadline="25s"),
        run("no-image", target={"container": {"image": "localhost/absent:1"}}, execution={"startDeadline": "25s"}),
        run("crashing", target={"container": crashing}, execution={"startDeadline": "30s"}),
    )

    def evict():
        done_at_least(kube, "evicted", 2)
        (pod,) = live_pods(kube, "evicted")
        eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}})
        path = f"/api/v1/namespaces/{kube.namespace}/pods/{pod}/eviction"
        kube.kubectl("create", "--raw", path, "-f", "-", stdin=eviction)
        assert (ended(kube, "evicted")["status"]["summary"]["passed"], outcome(kube, "evicted")) == (CASES, "passed")

    def break_the_store():
        uid = done_at_least(kube, "unstored", 1)["metadata"]["uid"]
        folder = f"/var/lib/evalops/store/{kube.namespace}/runs/{uid}"
        system.kubectl("exec", "deployment/evalops", "--", "chmod", "-R", "a-w", folder)
        try:
            assert "its free space" in with_reason(kube, "evalrun", "unstored", "Retrying")["message"]
            assert_stalled(kube, "unstored", "GaveUp", "the store at", "startDeadline")
        finally:
            system.kubectl("exec", "deployment/evalops", "--", "chmod", "-R", "u+w", folder)

    def hold_then_cut_off():
        held = new_namespace()
        held.kubectl("create", "quota", "one", "--hard=pods=1")
        agent = manifest("Provider", "agent", protocol="http", url=kube.get("provider", "agent")["spec"]["url"])
        held.apply(agent, *definitions(questions(CASES)), agent_run("short", 5, shards=2, concurrency=1))
        held.wait("evalrun", "short", lambda found: "other shards go on" in condition(found, "Ready")["message"])
        held.apply(agent_run("cut-off", 0.1, startDeadline="22s"))
        assert "ResourceQuota one" in with_reason(held, "evalrun", "cut-off", "ResourceQuota")["message"]
        job = set_suspended(held, "cut-off", True)
        with_reason(held, "evalrun", "cut-off", "Suspended")
        assert held.get("evalrun", "cut-off")["status"]["phase"] == "Queued"
        held.kubectl("patch", "networkpolicy", job, "--type=merge", "--patch", '{"spec": {"egress": []}}')
        held.kubectl("delete", "evalrun/short", "quota/one")
        set_suspended(held, "cut-off", False)
        assert_stalled(held, "cut-off", "GatewayUnreachable", "network policy")

    def see_the_sidecar_crash():
        assert "container target" in with_reason(kube, "evalrun", "crashing", "SidecarCrashing")["message"]

    side_by_side(evict, break_the_store, hold_then_cut_off, see_the_sidecar_crash)
    assert_stalled(kube, "no-image", "ImageUnavailable", "localhost/absent:1")
    # The runner has the same deadline for its target as the operator has for the pod, and either may be first.
    assert condition(ended(kube, "crashing"), "Stalled")["reason"] in ("SidecarCrashing", "TargetNotReady")
    assert outcome(kube, "crashing") == "error"
    status = ended(kube, "poisoned")["status"]
    assert (status["phase"], status["summary"]["passed"], status["summary"]["errored"]) == ("Completed", CASES - 1, 1)
    (culprit,) = [each for each in project.results("poisoned", "-n", kube.namespace) if each["outcome"] == "error"]
    assert culprit["input"] == "q7"
    assert "ran out of memory" in str(culprit)
