"""Each mistake is named with its place, and none passes a gate."""

import pytest

from tests.cluster import lifecycle
from tests.cluster.evaluations import (
    COUNTING_MODEL,
    RIGHT,
    definitions,
    ended,
    live_pods,
    model_run,
    outcome,
    provider,
    run,
    with_reason,
)
from tests.cluster.kube import condition
from tests.project import manifest

SOON = {"startDeadline": "20s"}  # time for a busy operator to meet the obstacle first


def assert_fails(kube, name, reason, *words):
    stalled = condition(ended(kube, name), "Stalled")
    assert stalled["reason"] == reason, stalled
    assert all(word in stalled["message"] for word in words), stalled
    assert outcome(kube, name) == "error"


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("kind: EvalRun\nspec: [unclosed", "line 2"),
        (run("typo", gate=["release"]), 'unknown field "spec.gate"'),
        (run("a.b"), "metadata.name must be a name of at most 63"),
        (run("two", target={}), "spec.target: Invalid value"),
        (manifest("Gate", "g", rules=[{"name": "r", "metric": "passRate", "min": 95}]), "write 95% as 0.95"),
    ],
)
def test_the_api_server_refuses_what_it_can(system, mistake, words):
    assert words in system.apply(mistake, check=False).stderr


def test_runs_that_cannot_work_fail_with_the_cause(kube, new_namespace, serve):
    model = serve(COUNTING_MODEL)
    nobody = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "nobody"}}
    nobody["spec"] = {"selector": {"app": "nobody"}, "ports": [{"port": 80}]}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"key": "right"}}
    broken = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "broken"}}
    broken["data"] = {"cases.jsonl": '{"input": "a"}\n{"input": \n'}
    kube.apply(
        *definitions([{"input": "a", "expected": "a"}]),
        *(nobody, secret, broken),
        manifest("Dataset", "broken", source={"configMap": {"name": "broken", "key": "cases.jsonl"}}),
        manifest("Evaluator", "pattern", checks=[{"type": "regex", "value": "(a"}]),
        provider(model.url, credential={"secretKeyRef": {"name": "key", "key": "key"}}),
        provider(model.url, "keyless", credential={"secretKeyRef": {"name": "absent", "key": "key"}}),
        provider(f"http://nobody.{kube.namespace}.svc", "nobody"),
        run("template", target={"model": {"provider": "llm", "name": "0", "prompt": "{{ input"}}),
        run("twice", gates=["release", "release"]),
        run("reference", evaluators=["absent"], execution=SOON),
        run("data", datasets=["broken"], execution=SOON),
        run("pattern", evaluators=["pattern"], execution=SOON),
        run("after-failure", baseline={"run": "template"}, execution=SOON),
        run("quantity", execution={"resources": {"limits": {"memory": "lots"}}}),
        run("no-node", execution={"pod": {"nodeSelector": {"disk": "none"}}} | SOON),
        model_run("no-secret", "0", "keyless", startDeadline="30s"),
        provider(
            model.url.replace("http:", "https:"),
            "private",
            tls={"ca": {"configMapKeyRef": {"name": "broken", "key": "cases.jsonl"}}},
        ),
        model_run("no-authority", "0", "private", **SOON),
        run("no-memory", execution={"retries": 0, "resources": {"limits": {"memory": "24Mi"}}}),
        model_run("unreachable", "0", "nobody", retries=0),
        model_run("unauthorized", "refuse"),
        model_run("late", "60", deadline="8s"),
        model_run("sound", "0", resources={"requests": {"cpu": 0.05}, "limits": {"memory": "120Mi"}}),
    )
    full = new_namespace()
    full.kubectl("create", "quota", "none", "--hard=pods=0")
    full.apply(*definitions(), run("no-room", execution=SOON))

    assert "absent" in with_reason(kube, "evalrun", "no-secret", "ConfigurationMissing")["message"]
    assert_fails(kube, "template", "Invalid", "spec.target.model.prompt")
    assert_fails(kube, "twice", "Invalid", "spec.gates", "listed twice")
    assert_fails(kube, "reference", "ReferenceMissing", "spec.evaluators[0]", "Evaluator absent")
    assert_fails(kube, "data", "ReferenceNotReady", "ConfigMap broken/cases.jsonl", "line 2")
    assert_fails(kube, "pattern", "ReferenceNotReady", "Evaluator pattern", "spec.checks[0].value")
    assert_fails(kube, "after-failure", "ReferenceNotReady", "run template is Failed")
    assert_fails(kube, "quantity", "InvalidPod", "spec.execution.resources", "lots")
    assert_fails(kube, "no-node", "Unschedulable", "node affinity/selector")
    assert_fails(kube, "no-secret", "ConfigurationMissing", 'secret "absent" not found')
    assert_fails(kube, "unauthorized", "ProviderUnauthorized", "Provider llm", "401")
    assert_fails(kube, "no-authority", "ReferenceNotReady", "ConfigMap broken", "no valid PEM")
    assert_fails(kube, "no-memory", "ShardFailed", "ran out of memory")
    assert_fails(kube, "late", "DeadlineExceeded", "8s")
    assert_fails(full, "no-room", "QuotaExceeded", "exceeded quota: none")
    assert condition(ended(kube, "unreachable"), "Ready")["status"] == "False"
    assert outcome(kube, "unreachable") == "error"
    assert "Provider nobody" in str(kube.get("evalrun", "unreachable")["status"])
    assert condition(kube.get("evaluator", "pattern"), "Stalled")["reason"] == "Invalid"
    assert condition(ended(kube, "sound"), "Ready")["reason"] == "Passed"
    kube.until(lambda: not live_pods(kube, "no-node") + live_pods(kube, "no-secret"), "stuck pods to be removed")


@pytest.mark.disruptive
def test_a_template_that_never_ends_and_a_missing_image_harm_only_their_own(kube, system, cluster):
    values = ("workers.timeout=6s", "runner.image=localhost/absent:1", "runner.imagePullPolicy=Never")
    system.helm("upgrade", "evalops", lifecycle.CHART, "--reuse-values", "--force-conflicts", "--set", ",".join(values))
    try:
        system.kubectl("rollout", "status", "deployment/evalops", "--timeout=150s")
        endless = "{% for a in range(300) %}{% for b in range(300) %}{% endfor %}{% endfor %}{{ row.n }}"
        rows = [{"n": n} for n in range(10_000)]
        kube.apply(manifest("Dataset", "endless", source={"inline": rows}, fields={"input": endless}))
        with_reason(kube, "dataset", "endless", "Reading")
        kube.apply(*definitions(RIGHT), run("no-image", execution={"startDeadline": "10s"}))
        kube.wait("evalrun", "no-image", lambda found: found["status"]["phase"] == "Running")
        assert condition(kube.get("dataset", "endless"), "Ready")["reason"] == "Reading"

        assert "took over 6s" in with_reason(kube, "dataset", "endless", "Unreadable")["message"]
        assert_fails(kube, "no-image", "ImageUnavailable", "localhost/absent:1")
        (operator,) = system.items("pods")
        assert operator["status"]["containerStatuses"][0]["restartCount"] == 0
    finally:
        kube.kubectl("delete", "dataset", "endless", "--ignore-not-found")
        lifecycle.install_chart(cluster.images)
