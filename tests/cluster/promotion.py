"""The recipes' requests and objects, for the tests of tasks, approvals and promotion."""

import json
import subprocess
from contextlib import contextmanager

import urllib3
import yaml

from evalops.kube.api import Api, ApiError
from tests.cluster.evaluations import run
from tests.cluster.kube import condition
from tests.cluster.lifecycle import CHART
from tests.gitops.argo import RECIPES
from tests.project import ROOT, manifest

AGENT = ROOT / "examples/refund-agent"
PROXY = "/api/v1/namespaces/evalops-system/services/evalops:gateway/proxy"


def recipe(name):
    return yaml.safe_load((RECIPES / name).read_text())


def task(name="task", labels=None, **spec):
    template = {"metadata": {"labels": labels or {}}, "spec": run("any")["spec"]}
    return manifest("EvalTask", name, template=template, **spec)


def settled(kube, reason, other_than=None, name="task"):
    """The task, once a run other than this one gives it the reason."""

    def is_settled(found):
        status = found["status"]
        is_current = status["observedGeneration"] == found["metadata"]["generation"]
        return is_current and condition(found, "Ready")["reason"] == reason and status["run"] != other_than

    return kube.wait("evaltask", name, is_settled)


@contextmanager
def every_version(kube, kind):
    """A list that, after the block, holds each version that the API server stored during it."""
    api, path = Api.of_user(), f"/apis/evalops.io/v1alpha1/namespaces/{kube.namespace}/{kind}"
    since, versions = api.call("GET", path)["metadata"]["resourceVersion"], []
    yield versions
    events = api.send("GET", f"{path}?watch=1&resourceVersion={since}&timeoutSeconds=1").data.splitlines()
    versions += [json.loads(event)["object"] for event in events]


def ask(url, body):
    """The status code of a POST to a recipe's URL, which is reached through the service proxy."""
    try:
        return Api.of_user().send("POST", PROXY + urllib3.util.parse_url(url).path, body.encode()).status
    except ApiError as error:
        return error.status


def flagger(kube, kind):
    hook = next(each for each in recipe("flagger/canary.yaml")["spec"]["analysis"]["webhooks"] if each["type"] == kind)
    call = {"name": "refund-agent", "namespace": kube.namespace, "phase": "Progressing", "checksum": "85d557f47b"}
    return ask(
        hook["url"].replace("/refunds/", f"/{kube.namespace}/"), json.dumps(call | {"metadata": hook["metadata"]})
    )


def rollouts(gateway, kube, image, token):
    text = (RECIPES / "rollouts/analysis.yaml").read_text()
    for name, value in {"gate": "refund-release", "image": image, "namespace": kube.namespace, "token": token}.items():
        text = text.replace(f"{{{{args.{name}}}}}", value)
    web = yaml.safe_load(text)["spec"]["metrics"][0]["provider"]["web"]
    headers, path = {each["key"]: each["value"] for each in web["headers"]}, urllib3.util.parse_url(web["url"]).path
    reply = urllib3.request(web["method"], gateway + path, body=web["body"], headers=headers)
    assert reply.json().get("allowed", False) == (reply.status == 200)
    return reply.status


@contextmanager
def forwarded():
    command = ["kubectl", "--namespace=evalops-system", "port-forward", "service/evalops", ":8080"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as forward:
        try:
            yield f"http://{forward.stdout.readline().split()[2]}"
        finally:
            forward.terminate()


def deployment(image, labelled=True, **pod):
    body = recipe("deployment.yaml")
    body["spec"]["replicas"] = 0
    body["spec"]["template"]["spec"]["containers"][0]["image"] = image
    body["spec"]["template"]["spec"] |= pod
    body["metadata"]["labels"] = body["metadata"]["labels"] if labelled else {}
    return body


def account_config(kube, folder, account):
    config = json.loads(kube.kubectl("config", "view", "--raw", "--minify", "--output=json").stdout)
    config["contexts"][0]["context"]["namespace"] = kube.namespace
    config["users"][0]["user"] = {"token": kube.kubectl("create", "token", account).stdout.strip()}
    (folder / f"{account}.config").write_text(json.dumps(config))
    return str(folder / f"{account}.config")


@contextmanager
def promotion_policy(system):
    values = "--set=operator.image=a,runner.image=b,promotionPolicy.enabled=true"
    policy = system.helm("template", "evalops", CHART, values, "--show-only=templates/promotion-policy.yaml").stdout
    system.apply(policy)
    try:
        yield
    finally:
        system.kubectl("delete", "--filename=-", stdin=policy)


def refusal(kube, body):
    """Why admission refuses it, or nothing."""
    done = kube.kubectl("apply", "--dry-run=server", "--filename=-", stdin=json.dumps(body), check=False)
    return done.stderr if done.returncode else ""


def pulled(kube, run_name, gate="refund-release"):
    return "example.com/agent@" + kube.get("gateresult", f"{run_name}.{gate}")["status"]["image"]["digest"]
