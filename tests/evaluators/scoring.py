"""Scores recorded answers with one Evaluator, through the command line."""

import json

from tests.project import manifest
from tests.scripted_server import chat


def dataset(project, name, rows, **spec):
    """From a file, which has no limit of size. Rows are numbered, and get an input."""
    lines = (json.dumps({"id": f"{n}", "input": "Q", **row}) for n, row in enumerate(rows))
    project.write(f"{name}.jsonl", "\n".join(lines))
    return manifest("Dataset", name, source={"file": f"{name}.jsonl"}, **spec)


def suite(project, rows, evaluator, *others, rule=None, **run):
    gate = manifest("Gate", "release", rules=[{"name": "all", "metric": "passRate", "min": 1, **(rule or {})}])
    run = {"datasets": ["cases"], "evaluators": ["it"], "gates": ["release"], "target": {"recorded": {}}, **run}
    objects = [dataset(project, "cases", rows), manifest("Evaluator", "it", **evaluator), gate, *others]
    return [*objects, manifest("EvalRun", "candidate", **run)]


def results(project, run="candidate"):
    return sorted(project.results(run), key=lambda result: int(result["caseId"]))


def score(project, rows, evaluator, *others, **run):
    """Each row's evaluation."""
    ran = project.run(suite(project, rows, evaluator, *others, **run))
    assert ran.status["phase"] == "Completed", ran.status["conditions"]
    return [result["evaluations"][0] for result in results(project)]


def outcomes(evaluations):
    return [evaluation["outcome"] for evaluation in evaluations]


def judge(kind="judge", **fields):
    return {kind: {"provider": "llm", "model": "arbiter", "rubric": "It is polite.", **fields}}


def says(**verdict):
    return chat(json.dumps({"reason": "So it seems.", **verdict}))


def section(call, name):
    """What the judge was shown between the real tags of this name."""
    seal = call.body["messages"][0]["content"].split("end in -")[1][:16]
    return call.prompt.split(f"<{name}-{seal}>\n")[1].split(f"\n</{name}-{seal}>")[0]
