"""Who may do what: roles, admission policies and the gateway's tokens."""

import hashlib
import json

import pytest

from evalops.kube.api import Api, ApiError
from tests.cluster.evaluations import (
    COUNTING_MODEL,
    definitions,
    ended,
    live_pods,
    model_run,
    provider,
    questions,
    run,
    with_reason,
)

GATEWAY = "/api/v1/namespaces/evalops-system/services/evalops:gateway/proxy/v1"


def token_of(kube, account, audience="evalops.io/gateway"):
    return kube.kubectl("create", "token", account, f"--audience={audience}").stdout.strip()


def status_of(method, path, token, content=None):
    try:
        return Api.of_user().send(method, f"{GATEWAY}/{path}", content, {"X-Evalops-Token": token}).status
    except ApiError as error:
        return error.status


def test_a_token_opens_only_its_own_namespace_and_its_own_routes(kube, new_namespace):
    other = new_namespace()
    other.apply(*definitions())
    kube.apply(*definitions(), run("candidate"))
    plan = f"namespaces/{kube.namespace}/files/runs/{ended(kube, 'candidate')['metadata']['uid']}/plan.json"
    reader, writer = token_of(kube, "evalops-reader"), token_of(kube, "evalops-writer")
    digest = hashlib.sha256(b"rows").hexdigest()
    upload = f"namespaces/{kube.namespace}/uploads/sha256:{digest}?size=4&offset=0"

    assert status_of("GET", plan, reader) == 200
    assert status_of("GET", plan, token_of(other, "evalops-reader")) == 403
    assert status_of("GET", plan, token_of(kube, "default")) == 403
    assert status_of("GET", plan, token_of(kube, "evalops-reader", "another-service")) == 401
    assert status_of("GET", plan, "") == 401
    assert status_of("POST", upload, reader, b"rows") == 403
    assert status_of("POST", upload, token_of(other, "evalops-writer"), b"rows") == 403
    assert status_of("POST", upload, writer, b"cows") == 400
    assert status_of("GET", f"namespaces/{kube.namespace}/files/uploads/{digest}", reader) == 404
    assert status_of("POST", upload, writer, b"rows") == 200
    assert status_of("GET", f"namespaces/{kube.namespace}/files/uploads/{digest}", reader) == 403  # it may be a holdout
    assert status_of("POST", "shard/results", writer, b"") == 401
    assert status_of("POST", "shard/results", token_of(kube, "default", "evalops.io/runner"), b"") == 403


@pytest.mark.parametrize("role", ["edit", "admin"])
def test_authors_write_neither_providers_nor_verdicts(kube, role):
    kube.kubectl("create", "rolebinding", "author", f"--clusterrole={role}", "--user=author")

    def may(*action):
        return kube.kubectl("auth", "can-i", "--as=author", *action, check=False).returncode == 0

    assert all(may("create", f"{kind}.evalops.io") for kind in ("datasets", "evaluators", "gates", "evalruns"))
    assert may("get", "gateresults.evalops.io")
    assert not may("create", "providers.evalops.io")
    assert not may("create", "gateresults.evalops.io")
    assert not may("patch", "evalruns.evalops.io", "--subresource=status")


def test_the_operator_reads_no_secret(system):
    for verb, resource in (("get", "secrets"), ("list", "secrets"), ("list", "configmaps")):
        as_operator = "--as=system:serviceaccount:evalops-system:evalops"
        assert system.kubectl("auth", "can-i", as_operator, verb, resource, "-A", check=False).stdout.strip() == "no"


def test_commands_work_with_the_edit_role_and_name_what_view_lacks(kube, project, monkeypatch):
    config = json.loads(kube.kubectl("config", "view", "--raw", "--minify", "--output=json").stdout)
    config["contexts"][0]["context"]["namespace"] = kube.namespace
    for role in ("edit", "view"):
        kube.kubectl("create", "serviceaccount", role)
        kube.kubectl(
            "create", "rolebinding", role, f"--clusterrole={role}", f"--serviceaccount={kube.namespace}:{role}"
        )
        config["users"][0]["user"] = {"token": kube.kubectl("create", "token", role).stdout.strip()}
        project.write(f"{role}.config", json.dumps(config))
    project.write("eval.yaml", [*definitions(), run("candidate")])

    monkeypatch.setenv("KUBECONFIG", str(project.folder / "edit.config"))
    assert project.cli("apply", "eval.yaml", "--wait").code == 0
    assert len(project.results("candidate", "-n", kube.namespace)) == 1

    monkeypatch.setenv("KUBECONFIG", str(project.folder / "view.config"))
    assert project.cli("wait", "candidate").code == 0
    refused = project.cli("results", "candidate", "-n", kube.namespace)
    assert (refused.code, "ClusterRole evalops-reader" in refused.err) == (3, True)


def test_not_even_an_administrator_writes_verdicts_or_acts_as_a_runner(kube, serve):
    kube.apply(provider(serve(COUNTING_MODEL).url), *definitions(questions(1)), model_run("slow", "100"))
    with_reason(kube, "evalrun", "slow", "Running")
    (name,) = live_pods(kube, "slow")
    pod, (job,), result = kube.get("pod", name), kube.items("jobs"), kube.get("gateresult", "slow.release")

    def refusal(*command, body=None):
        done = kube.kubectl(*command, stdin=body and json.dumps(body), check=False)
        assert done.returncode != 0
        return done.stderr

    for resource in ("evalrun/slow", "gateresult/slow.release", "dataset/cases"):
        patch = ("--subresource=status", "--type=merge", "--patch", '{"status": {"observedGeneration": 9}}')
        assert "only the evalops operator" in refusal("patch", resource, *patch)
    copy = {"metadata": {"name": "copy"}}
    assert "only the evalops operator" in refusal("create", "-f", "-", body=result | copy)
    job["spec"] = {"template": {"spec": job["spec"]["template"]["spec"]}}
    assert "only the evalops operator" in refusal("create", "-f", "-", body=job | copy)
    assert "only the Job controller" in refusal("create", "-f", "-", body=pod | copy)
    assert "cannot be changed" in refusal("set", "image", f"pod/{name}", "runner=localhost/other:1")
    assert "cannot be changed" in refusal("debug", name, "--image=localhost/other:1", "--profile=restricted")
    assert "nobody may exec" in refusal("exec", name, "--", "true")
    assert "only a kubelet" in refusal("create", "token", "evalops-runner")

    kube.kubectl("delete", "evalrun", "slow", "--cascade=foreground", "--timeout=150s")
    kube.until(lambda: not kube.items("jobs,pods,gateresults", "evalops.io/run"), "garbage collection")
