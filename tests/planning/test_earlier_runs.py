from tests.project import evaluation

RIGHT = {"id": "a", "input": "q", "expected": "a", "output": "a"}
WRONG = {**RIGHT, "output": "b"}


def run_as(project, name, row, *options, **run):
    return project.run(evaluation([row], **run), "--set", f"metadata.name={name}", *options)


def baseline_of(ran):
    return ran.status["summary"]["comparison"]["baseline"]


def test_a_selector_takes_the_newest_labelled_run_that_passed_the_same_gate(project):
    run_as(project, "older", RIGHT, "--label", "branch=main")
    run_as(project, "wanted", RIGHT, "--label", "branch=main")
    run_as(project, "blocked", WRONG, "--label", "branch=main")
    run_as(project, "ungated", RIGHT, "--label", "branch=main", gates=[])
    run_as(project, "elsewhere", RIGHT, "--label", "branch=other")
    assert baseline_of(run_as(project, "new", RIGHT, baseline={"selector": {"branch": "main"}})) == "wanted"


def test_a_named_baseline_that_never_ran_is_an_error(project):
    ran = run_as(project, "new", RIGHT, baseline={"run": "absent"})
    assert (ran.code, ran.verdict["outcome"]) == (3, "error")
    assert "no run named absent" in ran.err


def test_a_selector_that_finds_nothing_is_an_error_for_rules_that_compare(project):
    ran = run_as(project, "new", RIGHT, baseline={"selector": {"branch": "main"}}, rules=[{"maxDrop": 0.1}])
    assert ran.verdict["outcome"] == "error"


def test_an_answer_to_a_question_that_was_since_edited_is_not_rescored(project):
    run_as(project, "source", RIGHT)
    target = {"recorded": {"run": "source"}}
    assert run_as(project, "same", WRONG, target=target).code == 0
    assert run_as(project, "edited", {**RIGHT, "input": "another"}, target=target).verdict["outcome"] == "error"


def test_rescoring_cannot_claim_other_components(project):
    run_as(project, "source", RIGHT, components={"sha": "good"})
    ran = run_as(project, "again", RIGHT, target={"recorded": {"run": "source"}}, components={"sha": "other"})
    assert (ran.code, ran.verdict["outcome"]) == (2, "error")


def test_rescoring_keeps_each_turns_answer(project, server):
    row = {"turns": [{"input": word, "expected": f"Say {word}"} for word in ("one", "two")]}
    target = {"model": {"provider": "llm", "name": "m", "prompt": "Say {{ input }}"}}
    project.run([server.provider(), *evaluation([row], target=target)], "--set", "metadata.name=source")
    again = evaluation([row], target={"recorded": {"run": "source"}})
    again[1]["spec"]["eachTurn"] = True
    assert project.run(again).code == 0
    assert len(server.calls) == 2


def test_a_debugging_run_does_not_replace_the_baseline(project):
    good = [{**RIGHT, "id": name} for name in "ab"]
    for options in ((), ("--where", "case.id == 'a'")):
        project.run(evaluation(good), "--set", "metadata.name=base", *options)
    worse = evaluation([good[0], {**WRONG, "id": "b"}], rules=[{"maxDrop": 0.1}], baseline={"run": "base"})
    assert project.run(worse).verdict["outcome"] == "blocked"


def test_a_blocked_run_does_not_become_its_own_baseline(project):
    run_as(project, "same", RIGHT)
    for _ in range(2):
        assert run_as(project, "same", WRONG, rules=[{"maxDrop": 0.1}], baseline={"run": "same"}).code == 1
