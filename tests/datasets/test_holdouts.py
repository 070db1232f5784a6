from evalops.cli.options import open_evidence
from evalops.datasets.holdouts import seal, withheld_datasets
from tests.project import evaluation, manifest

ROWS = [{"id": "a", "input": "1 + 1", "expected": "2", "output": "2"}]


def withheld(project, name):
    evidence = open_evidence(str(project.folder / ".evalops"))
    return withheld_datasets(evidence, evidence.find_run(name)[1])


def test_answers_stay_withheld_in_runs_that_score_them_again(project):
    dataset, *others, first = evaluation(ROWS)
    dataset["spec"]["purpose"] = "redTeam"
    project.run([dataset, *others, first])
    relabelled = evaluation([ROWS[0] | {"expected": "3"}])[:3]
    for name, spec in {
        "second": {"target": {"recorded": {"run": "candidate"}}},
        "third": {"target": {"recorded": {"run": "second"}}},
        "apart": {"baseline": {"run": "candidate"}},
    }.items():
        project.run([*relabelled, manifest("EvalRun", name, **first["spec"] | spec)])
    assert [withheld(project, name) for name in ("second", "third", "apart")] == [{"cases"}, {"cases"}, set()]


def test_cases_that_become_a_holdout_are_withheld_in_earlier_runs(project):
    digest = project.run(evaluation(ROWS)).get("Dataset")["status"]["digest"]
    assert withheld(project, "candidate") == set()
    seal(open_evidence(str(project.folder / ".evalops")), digest)
    assert withheld(project, "candidate") == {"cases"}
