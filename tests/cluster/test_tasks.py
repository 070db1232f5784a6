"""EvalTasks, promotion checks by image, and the recipes, on a real cluster."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.cluster.evaluations import RIGHT, WRONG, definitions, ended, run, side_by_side, with_reason
from tests.cluster.kube import condition
from tests.cluster.promotion import (
    AGENT,
    account_config,
    deployment,
    every_version,
    flagger,
    forwarded,
    promotion_policy,
    pulled,
    recipe,
    refusal,
    rollouts,
    settled,
    task,
)
from tests.gitops.argo import RECIPES, argo_health
from tests.project import manifest


@pytest.fixture(scope="module")
def agents(build_image):
    return [build_image(AGENT, f"refund-agent-{v}", {"VERSION": v}) for v in ("v1", "v2")]


def test_helm_promotes_only_the_image_that_passed_and_so_do_the_webhooks(kube, agents, project):
    good, bad = agents
    chart, body = project.folder / "chart", recipe("task.yaml")
    body["spec"]["template"]["spec"]["target"]["container"]["image"] = "{{ .Values.image }}"
    project.write("chart/Chart.yaml", "apiVersion: v2\nname: agent\nversion: 1.0.0\n")
    project.write("chart/templates/task.yaml", [body])
    project.write("chart/templates/rest.yaml", (AGENT / "evaluation.yaml").read_text().replace("{{", '{{ "{{" }}'))

    def upgrade(image):
        options = ("--install", "--wait", "--timeout=150s", f"--set-string=image={image}")
        done = kube.helm("upgrade", "agent", chart, *options, check=False)
        assert "deadline" not in done.stderr
        return done.returncode, kube.get("evaltask", "refund-agent")["status"]["run"]["name"]

    def check(image):
        return project.cli("check", "--gate", "refund-release", "--image", image, "-n", kube.namespace)

    with every_version(kube, "evaltasks") as versions:
        (passed, first), (failed, second), (again, third) = upgrade(good), upgrade(bad), upgrade(good)
    assert (passed, failed != 0, again) == (0, True, 0)
    healthy = {
        (each["metadata"]["generation"], each["status"]["run"]["name"])
        for each in versions
        if argo_health(each) == "Healthy"
    }
    assert healthy == {(1, first), (3, third)}
    assert first != third
    assert {argo_health(each) for each in versions} == {"Progressing", "Healthy", "Degraded"}
    metadata = kube.get("evalrun", third)["metadata"]
    assert metadata["labels"] == {"branch": "main", "evalops.io/task": "refund-agent"}
    assert metadata["annotations"].keys() == {"evalops.io/origin"}

    good_digest, bad_digest = pulled(kube, third), pulled(kube, second)
    unknown = "example.com/agent@sha256:" + "0" * 64
    assert [check(image).code for image in (good_digest, bad_digest, unknown, good)] == [0, 1, 1, 2]
    assert project.cli("wait", "evaltask/refund-agent", "-n", kube.namespace).code == 0

    kube.apply(RECIPES / "rollouts/checker.yaml", deployment(good_digest))
    token = kube.kubectl("create", "token", "evalops-checker", "--audience=evalops.io/gateway").stdout.strip()
    assert flagger(kube, "confirm-rollout") == flagger(kube, "rollback") == 401
    # The proxy keeps Authorization for itself, so the recipe's header is sent straight to the gateway.
    with forwarded() as gateway:
        assert [rollouts(gateway, kube, image, token) for image in (good_digest, bad_digest, good)] == [200, 412, 400]
        assert rollouts(gateway, kube, good_digest, "wrong") == 401
    kube.apply(RECIPES / "flagger/checker.yaml")
    kube.until(lambda: flagger(kube, "confirm-promotion") == 200, "the binding to take effect")
    answers = {}
    for image in (good_digest, bad_digest, unknown, good):
        kube.apply(deployment(image))
        answers[image] = (flagger(kube, "confirm-rollout"), flagger(kube, "rollback"))
    assert answers == {good_digest: (200, 412), bad_digest: (412, 200), unknown: (412, 412), good: (400, 400)}

    kube.apply(RECIPES / "pull-request/access.yaml")
    environment = os.environ | {
        "KUBECONFIG": account_config(kube, project.folder, "pull-requests"),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    command = [RECIPES / "pull-request/evaluate.sh", kube.namespace, bad, "3f2a9c1"]
    pipeline = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (pipeline.returncode, "BLOCKED" in pipeline.stdout) == (1, True), pipeline.stderr
    as_pipeline = f"--as=system:serviceaccount:{kube.namespace}:pull-requests"
    for kind in ("gates", "datasets"):
        assert kube.kubectl("auth", "can-i", as_pipeline, "update", f"{kind}.evalops.io", check=False).returncode


def test_a_task_follows_its_inputs_and_only_its_own_run(new_namespace, project):
    def edits(kube):
        kube.apply(task())
        assert "Dataset cases does not exist" in with_reason(kube, "evaltask", "task", "ReferenceMissing")["message"]
        kube.apply(*definitions(RIGHT))
        first = settled(kube, "Passed")
        with every_version(kube, "evaltasks") as tasks, every_version(kube, "datasets") as datasets:
            kube.apply(definitions(WRONG)[0])
            second = settled(kube, "Blocked")["status"]["run"]
        assert "Healthy" not in map(argo_health, tasks)
        # Both kinds are in one etcd, so their versions are in one order.
        read = next(each for each in datasets if argo_health(each) == "Healthy")
        assert int(tasks[0]["metadata"]["resourceVersion"]) < int(read["metadata"]["resourceVersion"])

        kube.apply(task(suspend=True))
        settled(kube, "Blocked")
        kube.kubectl("delete", "evalrun", second["name"])
        owner = {"apiVersion": "evalops.io/v1alpha1", "kind": "EvalTask", "name": "task", "controller": True}
        look_alike = run(second["name"], gates=[])
        look_alike["metadata"] |= {
            "labels": {"evalops.io/task": "task"},
            "ownerReferences": [owner | {"uid": first["metadata"]["uid"]}],
        }
        kube.apply(look_alike)
        with_reason(kube, "evalrun", second["name"], "NoGates")
        assert condition(kube.get("evaltask", "task"), "Stalled")["reason"] == "Suspended"

    def schedule(kube):
        with every_version(kube, "evalruns") as runs, every_version(kube, "evaltasks") as tasks:
            kube.apply(*definitions(RIGHT), task(schedule="*/2 * * * * *", historyLimit=0))
            kube.until(lambda: len([e for e in kube.items("events") if e["reason"] == "Starting"]) >= 3, "three runs")
            kube.kubectl("patch", "evaltask", "task", "--type=merge", '--patch={"spec": {"suspend": true}}')
        unfinished = set()
        for each in runs:
            (unfinished.discard if "completedAt" in each["status"] else unfinished.add)(each["metadata"]["name"])
            assert len(unfinished) <= 1
        for each in tasks:
            if argo_health(each) == "Healthy":
                version = int(each["metadata"]["resourceVersion"])
                before = [one["metadata"] for one in runs if int(one["metadata"]["resourceVersion"]) < version]
                assert each["status"]["run"]["name"] == list(dict.fromkeys(one["name"] for one in before))[-1]
        assert len({each["metadata"]["name"] for each in runs}) >= 2
        assert "Healthy" in map(argo_health, tasks)

    def history(kube):
        kube.apply(*definitions(RIGHT), task(labels={"branch": "main"}, historyLimit=0))
        baseline = settled(kube, "Passed")["status"]["run"]
        later = task(historyLimit=0)
        later["spec"]["template"]["spec"] |= {"baseline": {"selector": {"branch": "main"}}}
        kube.apply(later, definitions(WRONG)[0])
        blocked = settled(kube, "Blocked")["status"]["run"]
        kube.apply(manifest("Gate", "release", rules=[{"name": "any", "metric": "passRate", "min": 0}]))
        current = settled(kube, "Passed", blocked)["status"]["run"]
        kept = {baseline["name"], current["name"]}
        kube.until(lambda: {each["metadata"]["name"] for each in kube.items("evalruns")} == kept, "old runs to go")

    def by_helm(kube):
        """A run that is made anew under its name, and a task of which only the Gate changes."""
        project.write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")

        def upgrade(least, subject):
            gate = manifest("Gate", "release", rules=[{"name": "rate", "metric": "passRate", "min": least}])
            project.write("chart/templates/all.yaml", [*definitions(WRONG)[:2], gate, subject])
            done = kube.helm(
                "upgrade", "--install", "app", project.folder / "chart", "--wait", "--timeout=150s", check=False
            )
            assert "deadline" not in done.stderr
            return done.returncode == 0

        assert upgrade(0, run("same"))
        kube.kubectl("delete", "evalrun", "same")
        assert not upgrade(1, run("same"))
        assert upgrade(0, task())
        assert not upgrade(1, task())

    side_by_side(*(partial(step, new_namespace()) for step in (edits, schedule, history, by_helm)))


@pytest.mark.disruptive
def test_the_cluster_refuses_a_labelled_deployment_without_a_verdict(kube, system, agents):
    def candidate(name, image):
        body = recipe("task.yaml")["spec"]["template"]["spec"]
        body["target"]["container"]["image"] = image
        return manifest("EvalRun", name, **body)

    with promotion_policy(system):
        kube.apply(AGENT / "evaluation.yaml", *map(candidate, ("good", "bad"), agents))
        ended(kube, "good"), ended(kube, "bad")
        good, bad = pulled(kube, "good"), pulled(kube, "bad")
        kube.until(lambda: not refusal(kube, deployment(good)) and refusal(kube, deployment(bad)), "the policy")
        assert "no Ready verdict" in refusal(kube, deployment(bad))
        rescored = candidate("rescored", None)
        rescored["spec"]["target"] = {"recorded": {"run": "good"}}
        kube.apply(rescored)
        assert pulled(kube, ended(kube, "rescored")["metadata"]["name"]) == good
        assert "by digest" in refusal(kube, deployment(agents[0]))
        assert not refusal(kube, deployment(bad, labelled=False))
        kube.until(lambda: not refusal(kube, deployment(good)), "the rescored run to speak for the image")
        with_init = deployment(good, initContainers=[{"name": "setup", "image": bad}])
        assert "no Ready verdict" in refusal(kube, with_init)
        with_init["metadata"]["annotations"] = {"evalops.io/unevaluated": "setup"}
        assert not refusal(kube, with_init)

        kube.apply(deployment(good))
        assert "no Ready verdict" in refusal(kube, deployment(bad, labelled=False))
        kube.kubectl("delete", "evalrun", "rescored")
        other = deployment(good) | {"metadata": {"name": "other", "labels": {"evalops.io/gate": "refund-release"}}}
        kube.until(lambda: refusal(kube, other), "the image to be taken off the list")
        kube.kubectl("scale", "deployment/refund-agent", "--replicas=1")
        kube.kubectl("patch", "deployment/refund-agent", '--patch={"spec": {"replicas": 0}}')
        kube.kubectl("rollout", "restart", "deployment/refund-agent")
        kube.kubectl("delete", "deployment/refund-agent", "--cascade=foreground", "--timeout=150s")
