"""EvalPolicies, budgets and shared limits."""

import json
import subprocess
from collections import Counter

import pytest

from tests.cluster.evaluations import (
    assert_stalled,
    await_operator,
    definitions,
    ended,
    model_run,
    outcome,
    provider,
    questions,
    run,
    with_reason,
)
from tests.project import manifest

PRICED_MODEL = """
import collections, os, time
from aiohttp import web

calls = collections.defaultdict(list)

async def chat(request):
    body = await request.json()
    calls[body["model"]].append(time.time())
    choice = {"message": {"role": "assistant", "content": body["messages"][-1]["content"]}, "finish_reason": "stop"}
    return web.json_response({"choices": [choice], "usage": {"prompt_tokens": 5, "completion_tokens": 5}})

async def report(request):
    return web.json_response(calls)

app = web.Application()
app.add_routes([web.post("/v1/chat/completions", chat), web.get("/report", report)])
web.run_app(app, port=int(os.environ["PORT"]), access_log=None)
"""
A_CENT_A_CALL = {"input": 1000, "output": 1000}


def watching(kube, kind, file):
    fields = r'--output=jsonpath={.metadata.name} {.status.phase}{"\n"}'
    return subprocess.Popen(["kubectl", "-n", kube.namespace, "get", kind, "--watch", fields], stdout=file.open("w"))


def most_at_once(file, phases):
    now, most = {}, 0
    for name, _, phase in (line.partition(" ") for line in file.read_text().splitlines()):
        now[name] = phase
        most = max(most, sum(each in phases for each in now.values()))
    return most


@pytest.mark.disruptive
def test_twenty_runs_never_pass_a_quota_of_two_across_a_restart(kube, system, tmp_path):
    kube.apply(manifest("EvalPolicy", "team", quota={"runs": 2}), *definitions())
    watches = [watching(kube, kind, tmp_path / kind) for kind in ("evalruns", "pods")]
    try:
        names = [f"run-{n:02}" for n in range(20)]
        kube.apply(*(run(name, execution={"priority": int(name == "run-19")}) for name in names))
        assert "in the queue" in with_reason(kube, "evalrun", "run-18", "RunQuota")["message"]
        ended(kube, "run-19")
        assert kube.get("evalrun", "run-18")["status"]["phase"] == "Queued"
        system.kubectl("delete", "pods", "--all", "--grace-period=1")
        await_operator()
        kube.kubectl("wait", "--for=condition=Ready", "evalruns", "--all", "--timeout=150s")
    finally:
        for watch in watches:
            watch.terminate()
            watch.wait()
    assert most_at_once(tmp_path / "evalruns", ["Running"]) == 2
    assert most_at_once(tmp_path / "pods", ["Pending", "Running"]) == 2


@pytest.mark.disruptive  # it measures a rate, which other tests' pods on the node would disturb
def test_policies_budgets_and_shared_limits(kube, new_namespace, serve):
    model, strict, thrifty = serve(PRICED_MODEL), new_namespace(), new_namespace()
    llm = provider(model.url, prices={"budget": A_CENT_A_CALL, "quota": A_CENT_A_CALL})
    kube.apply(
        *definitions(questions(200)),
        llm,
        provider(model.url, "limited", limits={"requestsPerMinute": 1800}),
        *(model_run(name, "shared", "limited", shards=2) for name in ("first", "second")),
        run(
            "budget",
            target={"model": {"provider": "llm", "name": "budget"}},
            budget={"cost": 0.5},
            execution={"concurrency": 4},
        ),
        run(
            "blocked",
            target={"model": {"provider": "llm", "name": "blocked", "prompt": "no"}},
            execution={"stopWhenBlocked": True},
        ),
    )
    thrifty.apply(
        manifest("EvalPolicy", "team", quota={"cost": {"amount": 0.3, "per": "30d"}}),
        *definitions(questions(200)),
        llm,
        model_run("spender", "quota", concurrency=4),
    )
    strict.apply(
        manifest("EvalPolicy", "team", quota={"pods": 1}, max={"deadline": "1h"}, allow={"images": ["a.example/*"]}),
        manifest("EvalPolicy", "more", max={"resources": {"memory": "lots"}}),
        *definitions(),
        run("modest"),
    )
    assert "lots" in with_reason(strict, "evalrun", "modest", "PolicyInvalid")["message"]
    strict.apply(
        manifest("EvalPolicy", "more", max={"resources": {"memory": "300Mi"}}, pod={"labels": {"team": "a"}}),
        run("long", execution={"deadline": "2h"}),
        run("large", execution={"resources": {"limits": {"memory": "2Gi"}}}),
        run("foreign", target={"container": {"image": "b.example/agent"}}),
        run("puller", execution={"pod": {"imagePullSecrets": [{"name": "registry"}]}}),
    )
    assert_stalled(strict, "long", "PolicyViolation", "max.deadline is 1h")
    assert_stalled(strict, "large", "PolicyViolation", "300Mi")
    assert_stalled(strict, "foreign", "PolicyViolation", "b.example/agent")
    assert_stalled(strict, "puller", "PolicyViolation", "allow.secrets")
    ended(strict, "modest")
    (pod,) = strict.items("pods", "team=a")
    assert (outcome(strict, "modest"), pod["spec"]["containers"][0]["resources"]["limits"]["memory"]) == (
        "passed",
        "300Mi",
    )

    assert_stalled(thrifty, "spender", "CostQuotaExceeded")
    thrifty.kubectl("delete", "evalrun", "spender")
    thrifty.apply(model_run("next", "quota", queueDeadline="3s"))
    assert_stalled(thrifty, "next", "CostQuota", "queueDeadline")

    assert_stalled(kube, "budget", "BudgetExceeded", "budget.cost is 0.5")
    for name in ("first", "second", "blocked"):
        ended(kube, name)
    assert [outcome(kube, name) for name in ("first", "second", "blocked")] == ["passed", "passed", "blocked"]
    calls = json.loads(model.get("/report"))
    assert 50 < len(calls["budget"]) <= 51 + 2 * 4
    assert 30 < len(calls["quota"]) <= 31 + 2 * 4
    assert len(calls["blocked"]) < 20
    # Over most of the runs' 13 s, since calls arrive in a bunch after the server or a new connection has stalled.
    print("calls in each half second:", Counter(int(2 * (at - calls["shared"][0])) for at in calls["shared"]).items())
    busiest = max(sum(start <= at < start + 10 for at in calls["shared"]) for start in calls["shared"])
    assert busiest == pytest.approx(10 * 1800 / 60, rel=0.1)
