"""`evalops apply`, `wait` and `results -n`."""

import json
import random

from tests.cluster.evaluations import RIGHT, WRONG, definitions, provider, run
from tests.model_server import MODEL
from tests.project import evaluation, manifest

GSM8K = {"6b_finetuning": 286, "6b_verification": 515, "175b_finetuning": 458, "175b_verification": 742}


def apply(project, kube, manifests, *options):
    return project.cli("apply", project.write("eval.yaml", list(manifests)), "-n", kube.namespace, *options)


def test_gsm8k_in_four_shards_gives_the_laptop_s_outcomes(kube, project, shared_data):
    source = {"file": str(shared_data / "gsm8k/example_model_solutions.jsonl")}
    check = {"type": "number", "extract": "A: (.*)", "extractValue": "A: (.*)"}
    manifests = evaluation(RIGHT, checks=[check], rules=[{"min": 0.5}])[1:3]
    names = {model: model.replace("_", "-") for model in GSM8K}
    for model, name in names.items():
        fields = {"input": "question", "expected": "ground_truth", "output": f"{{{{ row['{model}'].solution }}}}"}
        manifests.append(manifest("Dataset", name, source=source, fields=fields))
        manifests.append(run(name, datasets=[name], execution={"shards": 4}))

    on_cluster = apply(project, kube, manifests, "--wait", "-o", "json")
    on_laptop = project.run(manifests)

    assert (on_cluster.code, on_laptop.code) == (1, 1), on_cluster.err
    assert [job["spec"]["completions"] for job in kube.items("jobs")] == [4] * 4
    for model, name in names.items():
        status = on_cluster.get("EvalRun", name)["status"]
        assert (status["summary"]["passed"], status["summary"]["results"]) == (GSM8K[model], 1319)
        assert status["summary"] == on_laptop.get("EvalRun", name)["status"]["summary"]
        here, there = (
            sorted((result["caseId"], result["outcome"]) for result in project.results(name, *options))
            for options in ((), ("-n", kube.namespace))
        )
        assert here == there


def test_a_large_file_is_uploaded_into_an_empty_namespace(kube, project):
    noise = random.Random(1)
    rows = ({"input": noise.randbytes(5000).hex(), "expected": "a", "output": "a"} for _ in range(1500))
    project.write("cases.jsonl", "\n".join(map(json.dumps, rows)))  # 15 MB
    manifests = [manifest("Dataset", "cases", source={"file": "cases.jsonl"}), *definitions()[1:], run("any")]
    manifests[-1]["metadata"] = {"generateName": "pull-"}

    ran = apply(project, kube, manifests, "--wait", "--set", "components.gitSha=0123456", "--label", "branch=main")

    assert ran.code == 0, ran.err
    assert "1,500 of 1,500 cases passed" in ran.out
    (found,) = kube.items("evalruns", "branch=main")
    assert found["metadata"]["name"].startswith("pull-")
    assert found["spec"]["components"] == {"gitSha": "0123456"}
    assert project.cli("wait", found["metadata"]["name"], "-n", kube.namespace).out == ran.out
    assert "evalops apply" in kube.apply(manifests[0], check=False).stderr


def test_applying_again_never_reports_a_pass_of_other_files(kube, project):
    assert apply(project, kube, evaluation(RIGHT), "--wait").code == 0
    again = apply(project, kube, evaluation(RIGHT), "--wait")
    assert (again.code, again.err.count("unchanged")) == (0, 4)

    edited = apply(project, kube, evaluation(WRONG), "--wait")
    assert edited.code == 2
    assert "already run, with an earlier Dataset cases" in edited.err

    project.write("cases.jsonl", '{"input": "a"}\n{"input": \n')
    broken = [manifest("Dataset", "cases", source={"file": "cases.jsonl"}), run("other")]
    refused = apply(project, kube, broken, "--wait")
    assert (refused.code, "line 2" in refused.err) == (2, True), refused.err
    assert project.cli("wait", "absent", "-n", kube.namespace).code == 2


def test_the_real_model_reports_its_tokens(kube, project, pod_model_server):
    rows = [{"input": f"What is {n} plus {n}?"} for n in range(3)]
    target = {"model": {"provider": "llm", "name": MODEL, "parameters": {"max_tokens": 8}}}
    manifests = evaluation(rows, checks=[{"type": "regex", "value": r"\S"}], target=target)

    ran = apply(project, kube, [provider(pod_model_server.removesuffix("/v1")), *manifests], "--wait", "-o", "json")

    assert ran.code == 0, ran.out + ran.err
    metrics = ran.status["summary"]["metrics"]
    assert metrics["inputTokens"] > 3 * 6
    assert 3 <= metrics["outputTokens"] <= 3 * 8
