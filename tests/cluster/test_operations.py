"""One life of a release: uninstalled, then installed for named namespaces with TLS, low limits and retention."""

import time
from collections import Counter

import pytest

from evalops.kube.api import Api, ApiError
from tests.certificates import certificate
from tests.cluster import lifecycle
from tests.cluster.evaluations import (
    COUNTING_MODEL,
    await_operator,
    definitions,
    ended,
    model_run,
    outcome,
    provider,
    questions,
    with_reason,
)
from tests.cluster.test_access import token_of
from tests.project import manifest

GATEWAY = "/api/v1/namespaces/evalops-system/services/https:evalops:gateway/proxy/v1"
OPERATOR = "--as=system:serviceaccount:evalops-system:evalops"


@pytest.fixture
def reinstall(system, images, tmp_path):
    def with_values(*values):
        ca, ca_key = certificate(tmp_path, "ca", "-addext", "keyUsage=keyCertSign")
        name = f"subjectAltName=DNS:evalops.{system.namespace}.svc"
        pem, key = certificate(tmp_path, "gateway", "-CA", ca, "-CAkey", ca_key, "-addext", name)
        files = {"tls.crt": pem.read_text(), "tls.key": key.read_text(), "ca.crt": ca.read_text()}
        system.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"}, "stringData": files})
        system.helm("uninstall", lifecycle.RELEASE)
        system.until(lambda: not system.items("pods"), "the operator to stop")
        values += tuple(f"{name}.image={image}" for name, image in images.items())
        system.helm("install", lifecycle.RELEASE, lifecycle.CHART, "--skip-crds", f"--set={','.join(values)}")
        await_operator()

    yield with_values
    lifecycle.install_chart(images)
    system.kubectl("delete", "secret", "tls", "--ignore-not-found")


def statuses(path, tokens):
    api, seen = Api.of_user(), Counter()
    for token in tokens:
        try:
            seen[api.send("POST", f"{GATEWAY}/{path}", b"{}", {"X-Evalops-Token": token} if token else {}).status] += 1
        except ApiError as error:
            seen[error.status] += 1
    return seen


@pytest.mark.disruptive
def test_a_confined_reinstall_keeps_the_evidence_until_retention_takes_it(
    kube, new_namespace, serve, project, reinstall
):
    def results(name):
        return project.cli("results", name, "-n", kube.namespace)

    def check():
        return project.cli("check", "--gate=release", "--component=gitSha=abc", "-n", kube.namespace).code

    def candidate(name, model):
        run = model_run(name, model, retries=0)
        return run | {"spec": run["spec"] | {"components": {"gitSha": "abc"}}}

    outside, doomed = new_namespace(), new_namespace()
    kube.apply(provider(serve(COUNTING_MODEL).url), *definitions(questions(20)), candidate("older", "0"))
    older = ended(kube, "older")
    limits = ("gateway.requestsPerSecond=10", "gateway.strangersPerSecond=2")
    reinstall(
        f"namespaces={{{kube.namespace},{doomed.namespace}}}",
        "gateway.tls.existingSecret=tls",
        "retention.interval=1s",
        "runner.imagePullSecrets[0].name=registry",
        *limits,
    )
    doomed.kubectl("delete", "namespace", doomed.namespace, "--wait=false")

    outside.apply(*definitions())
    kube.apply(provider(f"http://llm.{outside.namespace}.svc", "far"), model_run("far", "0", "far"))
    assert "set the Provider's egress" in with_reason(kube, "evalrun", "far", "ServiceMissing")["message"]
    kube.apply(candidate("secured", "0"))
    assert ended(kube, "secured")["status"]["summary"]["passed"] == 20
    (job,) = kube.items("jobs", "evalops.io/run=secured")
    assert job["spec"]["template"]["spec"]["imagePullSecrets"] == [{"name": "registry"}]
    assert kube.get("evalrun", "older") == older
    assert (len(project.results("older", "-n", kube.namespace)), check()) == (20, 0)
    assert outside.get("gate", "release")["status"]["observedGeneration"] == -1
    for action in (("create", "jobs"), ("get", "configmaps"), ("list", "evalruns")):
        assert outside.kubectl("auth", "can-i", OPERATOR, *action, check=False).stdout.strip() == "no"

    kube.apply(candidate("newer", "refuse"), manifest("EvalPolicy", "hold", legalHold=True))
    ended(kube, "newer")
    assert outcome(kube, "newer") == "error"
    with_reason(kube, "evalpolicy", "hold", "LegalHold")
    kube.kubectl("delete", "evalrun/newer", "evalrun/secured", "evalpolicy/hold")
    kube.apply(manifest("EvalPolicy", "short", retention="1s"))
    with_reason(kube, "evalpolicy", "short", "LegalHold")
    time.sleep(3)  # enough for two looks
    kube.apply(manifest("EvalPolicy", "long", retention="1d"), manifest("EvalPolicy", "hold", legalHold=False))
    with_reason(kube, "evalpolicy", "short", "Valid")
    time.sleep(3)
    assert results("secured").code == 0
    kube.kubectl("delete", "evalpolicy", "long")
    kube.until(lambda: all("expired" in results(name).err for name in ("secured", "newer")), "retention")
    assert results("older").code == 0
    assert check() != 0, "the older pass came back to life"

    # Any 120 quick requests put more than a window's worth into one window.
    path, reader = f"namespaces/{kube.namespace}/checks", token_of(kube, "evalops-reader")
    assert statuses(path, [reader] * 120).keys() == {400, 429}
    strangers = statuses(path, [f"guess-{n}" if n % 2 else "" for n in range(120)])
    assert strangers.keys() == {401, 429}
    assert strangers[429] > 3 * strangers[401]
    assert all(not pod["status"]["containerStatuses"][0]["restartCount"] for pod in lifecycle.Kube().items("pods"))
