"""Two tenants side by side, their roles, and a namespace that is restored from a backup."""

import json

from tests.cluster.evaluations import (
    COUNTING_MODEL,
    RIGHT,
    WRONG,
    assert_stalled,
    definitions,
    ended,
    model_run,
    outcome,
    provider,
    questions,
    report_of,
    run,
)
from tests.cluster.promotion import account_config, settled
from tests.cluster.test_access import status_of, token_of
from tests.cluster.test_calibration import dataset
from tests.project import manifest

WRITES = {
    "viewer": set(),
    "author": {"datasets", "evaluators", "gates", "evalruns", "evaltasks"},
    "approver": {"approvals"},
    "reviewer": {"reviews"},
    "platform": {"providers", "evalpolicies"},
}


def rights(kube, role):
    """The verbs that a role gives on each resource of evalops."""
    kube.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
    review = {"spec": {"namespace": kube.namespace}}
    path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
    reply = kube.kubectl("create", "--raw", path, "-f", "-", f"--as={role}", stdin=json.dumps(review)).stdout
    rules = [rule for rule in json.loads(reply)["status"]["resourceRules"] if "evalops.io" in rule["apiGroups"]]
    return {(verb, name) for rule in rules for verb in rule["verbs"] for name in rule["resources"]}


def test_each_role_writes_only_its_own_kinds(kube):
    expected = {f"evalops-{role}": kinds for role, kinds in WRITES.items()}
    for role, kinds in (expected | {"view": set(), "edit": WRITES["author"], "admin": WRITES["author"]}).items():
        given = rights(kube, role)
        assert {name for verb, name in given if verb not in ("get", "list", "watch")} == kinds, role
        assert ("list", "gateresults") in given
        assert not {("get", "reviews"), ("list", "reviews"), ("get", "holdouts")} & given


def test_a_tenant_gets_nothing_of_anothers_and_no_secret_of_its_own(kube, new_namespace, images, project, monkeypatch):
    other = new_namespace()
    other.apply(*definitions(), run("theirs"))
    kube.kubectl("create", "serviceaccount", "tenant")
    kube.kubectl("create", "rolebinding", "tenant", "--clusterrole=admin", f"--serviceaccount={kube.namespace}:tenant")
    kube.kubectl("create", "secret", "generic", "payroll", "--from-literal=key=value")
    env = [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "payroll", "key": "key"}}}]
    kube.apply(
        *definitions(), run("ours"), run("greedy", target={"container": {"image": images["runner"], "env": env}})
    )
    assert_stalled(kube, "greedy", "PolicyViolation", "payroll")
    assert not kube.items("jobs", "evalops.io/run=greedy")
    ended(kube, "ours"), ended(other, "theirs")

    with monkeypatch.context() as as_tenant:
        as_tenant.setenv("KUBECONFIG", account_config(kube, project.folder, "tenant"))
        assert len(project.results("ours", "-n", kube.namespace)) == 1
        refused = project.cli("results", "theirs", "-n", other.namespace)
        assert (refused.code, refused.out) == (3, "")
    reader = token_of(kube, "evalops-reader")
    assert status_of("GET", f"namespaces/{other.namespace}/folders/index", reader) == 403
    assert status_of("POST", "shard/results", token_of(kube, "tenant", "evalops.io/runner"), b"") == 403

    tenant = f"--as=system:serviceaccount:{kube.namespace}:tenant"
    allowance = manifest("EvalPolicy", "mine", allow={"secrets": ["payroll"]}, legalHold=False)
    forged = kube.get("gateresult", "ours.release") | {"metadata": {"name": "greedy.other"}}
    patch = ("patch", "evalrun/greedy", "--subresource=status", "--type=merge", "--patch={}")
    for body in (allowance, forged):
        assert "forbidden" in kube.kubectl("create", "-f", "-", tenant, stdin=json.dumps(body), check=False).stderr
    assert "forbidden" in kube.kubectl(*patch, tenant, check=False).stderr
    kube.kubectl("delete", "namespace", kube.namespace, other.namespace, "--timeout=150s")


def backed_up(kube, name):
    found = ended(kube, name)
    metadata = {
        key: found["metadata"][key]
        for key in ("name", "labels", "annotations", "finalizers")
        if key in found["metadata"]
    }
    return {key: found[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": metadata}


def test_restored_runs_get_their_own_evidence_back_in_its_old_order(new_namespace, serve, project):
    kube, model = new_namespace(), serve(COUNTING_MODEL)
    spec = model_run("any", "0")["spec"]
    candidate = spec | {"components": {"gitSha": "abc"}}
    task = manifest("EvalTask", "task", template={"spec": spec})
    inputs = [provider(model.url), *definitions(questions(3)), dataset("hard", [{"input": "q", "expected": "other"}])]
    kube.apply(*inputs, dataset("edited", RIGHT), task, run("older", **candidate), run("respecified"))
    kube.apply(run("outdated", datasets=["edited"]))
    older, respecified, outdated = (backed_up(kube, name) for name in ("older", "respecified", "outdated"))
    kube.apply(run("newer", **candidate | {"datasets": ["hard"]}))
    newer, before = backed_up(kube, "newer"), kube.get("evalrun", "older")
    of_task = backed_up(kube, settled(kube, "Passed")["status"]["run"]["name"])
    assert [outcome(kube, name) for name in ("older", "outdated", "newer")] == ["passed", "passed", "blocked"]
    calls = report_of(model)["calls"]

    kube.kubectl("delete", "namespace", kube.namespace, "--timeout=150s")
    kube.create_namespace()
    kube.apply(newer, *inputs, dataset("edited", WRONG))
    ended(kube, "newer")
    kube.apply(older, outdated, of_task, task)
    assert settled(kube, "Passed")["status"]["run"]["name"] == of_task["metadata"]["name"]
    assert_stalled(kube, "outdated", "CannotStart", "restored")
    after = ended(kube, "older")
    assert after["metadata"]["uid"] != before["metadata"]["uid"]
    assert all(after["status"][field] == before["status"][field] for field in ("summary", "completedAt", "gates"))
    assert (outcome(kube, "newer"), report_of(model)["calls"], kube.items("jobs")) == ("blocked", calls, [])
    assert len(project.results("older", "-n", kube.namespace)) == 3
    check = project.cli("check", "--gate=release", "--component=gitSha=abc", "-n", kube.namespace)
    assert (check.code, "newer" in check.out + check.err) == (1, True)

    # None of these may lean on the evidence that its annotation points to.
    respecified["spec"]["components"] = {"gitSha": "other"}
    kube.apply(respecified, older | {"metadata": older["metadata"] | {"name": "renamed"}})
    kube.kubectl("replace", "--force", "-f", "-", stdin=json.dumps(after))
    for name in ("respecified", "renamed", "older"):
        ended(kube, name)
        assert kube.items("jobs", f"evalops.io/run={name}"), name
    assert report_of(model)["calls"]["0"] == {
        question: count + 2 * (question != "q") for question, count in calls["0"].items()
    }


def test_replacing_a_run_by_force_runs_it_again(kube, serve):
    model = serve(COUNTING_MODEL)
    kube.apply(provider(model.url), *definitions(questions(1)), model_run("candidate", "0"))
    kube.kubectl("replace", "--force", "-f", "-", stdin=json.dumps(ended(kube, "candidate")))
    ended(kube, "candidate")
    assert report_of(model)["calls"]["0"] == {"q0": 2}
