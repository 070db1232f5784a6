"""The example, as GitOps clients see it."""

import json
import shutil
import time

import pytest
import yaml

from tests.cluster.evaluations import (
    EXAMPLE,
    RIGHT,
    WRONG,
    definitions,
    ended,
    metric,
    operator_down,
    outcome,
    run,
    side_by_side,
    with_reason,
)
from tests.cluster.kube import condition
from tests.project import evaluation, manifest


def is_ready(kube, resource, timeout):
    return kube.kubectl("wait", "--for=condition=Ready", resource, f"--timeout={timeout}", check=False).returncode == 0


def chart_of(folder, candidate):
    """The example with one of its runs, as a chart."""
    shutil.copytree(EXAMPLE, folder / candidate / "templates", ignore=shutil.ignore_patterns("runs.yaml", "*.md"))
    runs = yaml.safe_load_all((EXAMPLE / "runs.yaml").read_text())
    chosen = next(found for found in runs if found["metadata"]["name"] == candidate)
    (folder / candidate / "templates/run.yaml").write_text(yaml.safe_dump(chosen))
    for template in (folder / candidate / "templates").iterdir():
        template.write_text(template.read_text().replace("{{", '{{ "{{" }}'))
    (folder / candidate / "Chart.yaml").write_text(f"apiVersion: v2\nname: {candidate}\nversion: 1.0.0\n")
    return folder / candidate


def test_the_example_applied_backwards_gives_one_pass_and_one_block(kube):
    blocked_before = metric('evalops_gate_outcomes_total{outcome="blocked"')
    kube.apply(EXAMPLE / "runs.yaml")
    waiting = with_reason(kube, "evalrun", "refunds-v1", "ReferenceMissing")
    assert "spec.datasets[0]: Dataset replies-v1 does not exist" in waiting["message"]
    for name in ("gate", "evaluators", "datasets"):
        for body in reversed(list(yaml.safe_load_all((EXAMPLE / f"{name}.yaml").read_text()))):
            kube.apply(body)

    assert is_ready(kube, "evalrun/refunds-v1", "150s")
    assert is_ready(kube, "gateresult/refunds-v1.release", "1s")
    assert condition(ended(kube, "refunds-v2"), "Stalled")["reason"] == "Blocked"
    assert not is_ready(kube, "evalrun/refunds-v2", "1s")
    assert not is_ready(kube, "gateresult/refunds-v2.release", "1s")
    assert (outcome(kube, "refunds-v1"), outcome(kube, "refunds-v2")) == ("passed", "blocked")
    assert {"Passed", "Blocked"} <= {event["reason"] for event in kube.items("events")}
    assert metric('evalops_gate_outcomes_total{outcome="blocked"') > blocked_before
    assert {job["spec"]["ttlSecondsAfterFinished"] for job in kube.items("jobs")} == {3600}
    assert "Cases in flight" in kube.kubectl("explain", "evalrun.spec.execution.concurrency").stdout

    before = kube.get("gateresult", "refunds-v2.release")
    kube.kubectl("delete", "gateresult", "refunds-v2.release", "--wait=false")
    after = kube.wait(
        "gateresult",
        "refunds-v2.release",
        lambda found: found["metadata"]["uid"] != before["metadata"]["uid"] and found["status"]["rules"],
    )
    assert (after["spec"], after["status"]["outcome"]) == (before["spec"], "blocked")
    assert after["status"]["rules"] == before["status"]["rules"]

    def versions():
        return {found["metadata"]["resourceVersion"] for found in kube.items("evalops")}

    # Each of these wakes a reconciler, which must find nothing to write.
    kube.kubectl("wait", "--for=condition=Complete", "jobs", "--all", "--timeout=150s")
    passes = metric("evalops_reconciles_total")
    kube.kubectl("label", "evalops", "--all", "touched=yes")
    labelled = versions()
    kube.until(lambda: metric("evalops_reconciles_total") > passes, "a reconcile")
    time.sleep(1)
    assert versions() == labelled


@pytest.mark.disruptive
def test_helm_installs_only_what_passed_and_nothing_passes_without_the_operator(new_namespace, tmp_path, project):
    good, bad = chart_of(tmp_path, "refunds-v1"), chart_of(tmp_path, "refunds-v2")
    first, second, third, fourth = (new_namespace() for _ in range(4))

    def install(kube, chart, timeout):
        return lambda: kube.helm("install", "app", chart, "--wait", f"--timeout={timeout}", check=False)

    passed, blocked = side_by_side(install(first, good, "150s"), install(second, bad, "150s"))
    assert passed.returncode == 0, passed.stderr
    assert blocked.returncode != 0
    assert "deadline" not in blocked.stderr
    assert outcome(second, "refunds-v2") == "blocked"

    with operator_down():
        attempts = side_by_side(install(third, good, "3s"), install(fourth, bad, "3s"))
        assert all(attempt.returncode != 0 for attempt in attempts)
        assert third.get("evalrun", "refunds-v1")["status"] == {"observedGeneration": -1}
        assert not is_ready(third, "evalrun/refunds-v1", "1s")
        assert not is_ready(fourth, "evalrun/refunds-v2", "1s")
        waited = project.cli("wait", "refunds-v1", "-n", third.namespace, "--timeout", "1s")
        assert (waited.code, "no operator" in waited.err) == (3, True)

        # The pass of a run that is being deleted is none for its successor.
        first.kubectl("delete", "evalrun", "refunds-v1", "--wait=false")
        assert not is_ready(first, "evalrun/refunds-v1", "1s")
        assert project.cli("wait", "refunds-v1", "-n", first.namespace).code == 3
    assert is_ready(third, "evalrun/refunds-v1", "150s")


def test_a_name_that_is_used_again_never_shows_the_earlier_verdict(kube, project):
    kube.apply(*definitions(RIGHT), run("candidate"))
    first = ended(kube, "candidate")
    assert outcome(kube, "candidate") == "passed"

    refused = kube.apply(run("candidate", components={"prompt": "v2"}), check=False)
    assert "cannot be edited" in refused.stderr
    assert "new name" in refused.stderr

    kube.kubectl("delete", "evalrun", "candidate")
    assert kube.items("gateresults") == []
    # The run comes before the edit that it must see.
    kube.apply(run("candidate"), *definitions(WRONG))
    second = ended(kube, "candidate")
    result = kube.get("gateresult", "candidate.release")
    assert (result["spec"]["runUID"], result["status"]["outcome"]) == (second["metadata"]["uid"], "blocked")
    (kept,) = project.results(first["metadata"]["uid"], "-n", kube.namespace)
    assert kept["outcome"] == "passed"


def test_a_run_pins_a_config_map_that_was_edited_just_before_it(kube):
    def config_map(rows):
        data = {"cases.jsonl": "\n".join(map(json.dumps, rows))}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "rows"}, "data": data}

    dataset = manifest("Dataset", "cases", source={"configMap": {"name": "rows", "key": "cases.jsonl"}})
    kube.apply(config_map(RIGHT), dataset, *definitions()[1:])
    with_reason(kube, "dataset", "cases", "Read")
    kube.apply(config_map(WRONG), run("candidate"), run("later", baseline={"run": "candidate"}))
    assert ended(kube, "candidate")["status"]["summary"]["failed"] == 1
    assert ended(kube, "later")["status"]["summary"]["comparison"]["baseline"] == "candidate"


def test_pods_are_placed_and_sized_as_the_run_says(kube):
    toleration = {"key": "gpu", "operator": "Exists", "effect": "NoSchedule"}
    placement = {"tolerations": [toleration], "nodeSelector": {"kubernetes.io/os": "linux"}}
    execution = {"pod": placement, "resources": {"limits": {"memory": "300Mi"}}}
    kube.apply(*evaluation([{"input": "q", "expected": "a", "output": "a"}], execution=execution))
    assert ended(kube, "candidate")["status"]["phase"] == "Completed"
    (pod,) = (found["spec"] for found in kube.items("pods"))
    assert toleration in pod["tolerations"]
    assert pod["nodeSelector"] == placement["nodeSelector"]
    assert pod["containers"][0]["resources"]["limits"]["memory"] == "300Mi"


def test_applying_a_task_waits_for_the_cases_of_an_edited_config_map(kube, project):
    def apply(output):
        rows = {"cases.jsonl": json.dumps({"input": "q", "expected": "a", "output": output})}
        config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "rows"}, "data": rows}
        dataset = manifest("Dataset", "cases", source={"configMap": {"name": "rows", "key": "cases.jsonl"}})
        _, *rest, template = evaluation([])
        task = manifest("EvalTask", "nightly", template={"spec": template["spec"]})
        file = project.write("eval.yaml", [config_map, dataset, *rest, task])
        return project.cli("apply", file, "--wait", "-n", kube.namespace).code

    assert (apply("a"), apply("wrong")) == (0, 1)
