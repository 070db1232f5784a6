"""EvalTasks and promotion checks on a laptop, and the recipes' files."""

import pytest
import yaml

from tests.gitops.argo import RECIPES, argo_health
from tests.project import ROOT, evaluation, manifest

RIGHT, WRONG = ([{"input": "1 + 1", "expected": "2", "output": output}] for output in "23")


def as_task(manifests, **spec):
    template = {"metadata": {"labels": {"branch": "main"}}, "spec": manifests[3]["spec"]}
    return [*manifests[:3], manifest("EvalTask", "nightly", template=template, **spec)]


def test_a_task_is_one_run_of_its_template(project):
    ran = project.run(as_task(evaluation(WRONG), schedule="0 6 * * *"), "--set", "components.gitSha=0123")
    assert (ran.code, ran.verdict["outcome"]) == (1, "blocked")
    run = ran.get("EvalRun", "nightly")
    assert run["metadata"]["labels"] == {"branch": "main", "evalops.io/task": "nightly"}
    assert run["spec"]["components"] == {"gitSha": "0123"}


@pytest.mark.parametrize(
    ("manifests", "message"),
    [
        (as_task(evaluation(RIGHT, datasets=["absent"])), "spec.template.spec.datasets[0]: Dataset absent"),
        (as_task(evaluation(RIGHT), schedule="daily"), "spec.schedule"),
        (as_task(evaluation(RIGHT), schedule="0 0 30 2 *"), "spec.schedule"),
        (as_task(evaluation(RIGHT, cancel=True)), "suspend"),
    ],
)
def test_a_mistake_in_a_task_is_placed(project, manifests, message):
    ran = project.cli("validate", project.write("eval.yaml", manifests))
    assert (ran.code, message in ran.err) == (2, True), ran.err


def test_a_check_on_the_local_store_follows_the_newest_run(project):
    def run(rows, **rule):
        manifests = evaluation(rows, rules=[{"min": 1, **rule}], components={"gitSha": "abc", "prompt": "v1"})
        manifests[2]["spec"]["requires"] = {"target": ["recorded"]}
        return project.run(manifests)

    def check(*options):
        return project.cli("check", "--gate", "release", *options).code

    assert (run(RIGHT).code, check("--component", "gitSha=abc")) == (0, 0)
    assert check("--component", "gitSha=abc", "--component", "prompt=v2") == 1
    assert (run(WRONG, action="requireApproval").code, check("--component", "gitSha=abc")) == (4, 4)
    assert (run(WRONG).code, check("--component", "gitSha=abc")) == (1, 1)
    assert [check(), check("--component", "gitSha="), check("--image", "agent:v1")] == [2, 2, 2]


@pytest.mark.parametrize(
    ("manifests", "health"),
    [
        (evaluation(RIGHT), "Healthy"),
        (evaluation(WRONG), "Degraded"),
        (evaluation(WRONG, rules=[{"min": 1, "action": "requireApproval"}]), "Progressing"),
        (evaluation(RIGHT, rules=[{"min": 1, "minCases": 5}]), "Degraded"),
        (evaluation(RIGHT, cancel=True), "Degraded"),
    ],
)
def test_argo_cd_reads_each_verdict_and_no_stale_one(project, manifests, health):
    ran = project.run(manifests)
    assert {argo_health(ran.get(kind)) for kind in ("Dataset", "Evaluator", "Gate")} == {"Healthy"}
    for body in (ran.get("EvalRun"), ran.get("GateResult")):
        assert argo_health(body) == health
        for change in ({"generation": 2}, {"deletionTimestamp": "2027-01-01T00:00:00Z"}):
            assert argo_health(body | {"metadata": body["metadata"] | change}) == "Progressing"
        assert argo_health(body | {"status": None}) == "Progressing"


def test_the_recipes_are_valid(project):
    shared = ROOT / "examples/refund-agent/evaluation.yaml"
    ran = project.cli("validate", shared, RECIPES / "task.yaml", RECIPES / "pull-request/run.yaml")
    assert ran.code == 0, ran.err
    evaluation_step, release = yaml.safe_load_all((RECIPES / "flux/kustomizations.yaml").read_text())
    assert release["spec"]["dependsOn"] == [{"name": evaluation_step["metadata"]["name"]}]
    assert release["spec"]["sourceRef"] == evaluation_step["spec"]["sourceRef"]
