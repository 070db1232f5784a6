import json
import os
import pty
import subprocess
import sys

import pytest

from tests.project import ROOT, evaluation, manifest

RIGHT = {"id": "right", "input": "q", "expected": "a", "output": "a"}
WRONG = {"id": "wrong", "input": "q", "expected": "a", "output": "b"}
UNANSWERED = {"id": "unanswered", "input": "q", "expected": "a"}


def conditions(resource):
    return {each["type"]: each["status"] for each in resource["status"]["conditions"]}


@pytest.mark.parametrize(
    ("rows", "rule", "code", "outcome", "state"),
    [
        ([RIGHT], {}, 0, "passed", {"Ready": "True"}),
        ([RIGHT, WRONG], {}, 1, "blocked", {"Ready": "False", "Stalled": "True"}),
        ([RIGHT, UNANSWERED], {}, 3, "error", {"Ready": "False", "Stalled": "True"}),
        ([WRONG], {"action": "requireApproval"}, 4, "approvalRequired", {"Ready": "False", "Reconciling": "True"}),
    ],
)
def test_exit_code_conditions_and_decision_follow_the_outcome(project, rows, rule, code, outcome, state):
    ran = project.run(evaluation(rows, rules=[{"min": 1, **rule}]))
    assert ran.code == code
    assert (ran.verdict["outcome"], ran.verdict["decision"]) == (outcome, "noGo" if code else "go")
    assert ran.status["phase"] == "Completed"
    assert ran.status["gates"] == [{"name": "release", "outcome": outcome}]
    result = ran.get("GateResult", "candidate.release")
    assert conditions(result) == conditions(ran.get("EvalRun")) == state
    assert result["spec"]["runUID"] == ran.get("EvalRun")["metadata"]["uid"]
    assert result["spec"]["datasets"][0]["digest"] == ran.get("Dataset")["status"]["digest"]


def test_a_run_with_no_gate_is_ready_and_says_that_nothing_was_decided(project):
    ran = project.run(evaluation([WRONG], gates=[]))
    assert ran.code == 0
    assert ran.status["conditions"][0]["reason"] == "NoGates"
    assert "PASSED" not in project.cli("run", "eval.yaml").out


def test_a_run_is_ready_only_if_every_gate_is(project):
    lenient = manifest("Gate", "lenient", rules=[{"name": "any", "metric": "passRate", "min": 0.1}])
    ran = project.run([lenient, *evaluation([RIGHT, WRONG], gates=["lenient", "release"])])
    assert ran.code == 1
    assert [gate["outcome"] for gate in ran.status["gates"]] == ["passed", "blocked"]


def test_a_cancelled_run_passes_nothing(project):
    ran = project.run(evaluation([RIGHT], cancel=True))
    assert (ran.code, ran.status["phase"], ran.verdict["outcome"]) == (3, "Cancelled", "error")


def test_the_recorded_example_passes_one_version_and_blocks_the_other(project):
    ran = project.cli("run", ROOT / "examples/refund-recorded")
    assert ran.code == 1
    assert "refunds-v1: PASSED" in ran.out
    assert "refunds-v2: BLOCKED" in ran.out
    assert "critical  fake-manager" in ran.out


def test_results_are_those_of_the_newest_run_and_earlier_evidence_stays(project):
    first = project.run(evaluation([RIGHT])).get("EvalRun")["metadata"]["uid"]
    project.run(evaluation([RIGHT, WRONG, UNANSWERED]))
    assert [row["caseId"] for row in project.results(first)] == ["right"]
    wrong, unanswered = project.results("candidate", "--failed")
    assert wrong.items() >= {"caseId": "wrong", "trial": 0, "outcome": "failed", "output": "b", "expected": "a"}.items()
    assert wrong["evaluations"][0]["evaluator"] == "check"
    assert (unanswered["outcome"], unanswered["output"]) == ("error", None)


def test_set_and_label_change_each_run(project, server):
    run = evaluation([RIGHT], target={"model": {"provider": "llm", "name": "old"}})
    run[-1]["metadata"] = {"generateName": "nightly-"}
    settings = ["components.sha=0123456", "spec.target.model.name=new", "target.model.parameters.temperature=0.5"]
    settings += ["target.model.prompt=Q: {{ input }} # briefly", r"components.app\.version=1.10", "gates[0]=release"]
    ran = project.run([server.provider(), *run], *(f"--set={each}" for each in settings), "--label", "pr=12")
    made = ran.get("EvalRun")
    assert made["spec"]["components"] == {"sha": "0123456", "app.version": "1.10"}
    assert made["metadata"]["labels"] == {"pr": "12"}
    assert made["metadata"]["name"].startswith("nightly-")
    assert server.calls[0].body.items() >= {"model": "new", "temperature": 0.5}.items()
    assert server.calls[0].prompt == "Q: q # briefly"


@pytest.mark.parametrize("setting", ["nonsense", "gate=release", "datasets[4]=x", "repeats=many"])
def test_a_bad_setting_is_refused(project, setting):
    assert project.run(evaluation([RIGHT]), "--set", setting).code == 2


def test_a_folder_may_hold_data_and_other_kinds_and_files_are_relative_to_their_manifest(project, server):
    target = {"model": {"provider": "llm", "name": "m", "prompt": {"file": "prompts/ask.txt"}}}
    dataset = manifest("Dataset", "cases", source={"file": "cases.json"})
    project.write("evals/eval.yaml", [server.provider(), dataset, *evaluation([], target=target)[1:]])
    project.write("evals/cases.json", json.dumps([{"input": "{{ 1 + 1 }}", "expected": "Say {{ 1 + 1 }}"}]))
    project.write("evals/prompts/ask.txt", "Say {{ input }}")
    project.write("evals/secret.yaml", [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}}])
    ran = project.cli("run", "evals")
    assert (ran.code, ran.err) == (0, "")


def test_baselines_run_first(project):
    *shared, candidate = evaluation([RIGHT], baseline={"run": "before"})
    before = manifest("EvalRun", "before", **evaluation([])[-1]["spec"])
    out = project.cli("run", project.write("eval.yaml", [*shared, candidate, before])).out
    assert out.index("before: PASSED") < out.index("candidate: PASSED")
    before["spec"]["baseline"] = {"run": "candidate"}
    assert "wait for each other" in project.run([*shared, candidate, before]).err


def test_a_missing_credential_is_found_before_any_call(project, server):
    provider = server.provider(credential={"env": "UNSET_KEY"})
    ran = project.run([provider, *evaluation([RIGHT], target={"model": {"provider": "llm", "name": "m"}})])
    assert (ran.code, server.calls) == (2, [])
    assert "set the variable UNSET_KEY" in ran.err


def test_a_store_that_cannot_be_written_is_an_error_without_a_traceback(project):
    ran = project.run(evaluation([RIGHT]), "--store", project.write("a-file", ""))
    assert ran.code == 3
    assert "Traceback" not in ran.err
    assert "a-file" in ran.err


def test_validate_shows_the_first_case_and_stores_nothing(project):
    ran = project.cli("validate", project.write("eval.yaml", evaluation([RIGHT, WRONG])))
    assert ran.code == 0
    assert "2 cases" in ran.out
    assert "id: 'right'" in ran.out
    assert not (project.folder / ".evalops").exists()


def on_a_terminal(project, *arguments):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "evalops.cli", *arguments]
    with subprocess.Popen(
        command, cwd=project.folder, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as screen, pytest.raises(OSError, match="Input/output"):  # noqa: PT012
            while True:
                shown += screen.read(65536)
    return shown.decode()


def test_a_terminal_gets_a_progress_bar_and_no_control_sequence_from_an_answer(project):
    sequences = "\x1b]0;title\x07\x9b2J"
    project.write("eval.yaml", evaluation([{**WRONG, "id": f"id{sequences}", "output": sequences}]))
    ran, listed = on_a_terminal(project, "run", "eval.yaml"), on_a_terminal(project, "results", "candidate")
    assert "━" in ran
    assert "BLOCKED" in ran
    assert json.loads(listed)["output"] == sequences
    assert not any(part in ran + listed for part in ("\x1b]", "\x07", "\x9b"))


def test_validate_reports_a_rule_that_the_dataset_is_too_small_ever_to_meet(project):
    ran = project.cli(
        "validate", project.write("eval.yaml", evaluation([RIGHT], rules=[{"min": 0.97, "bound": "lower"}]))
    )
    assert ran.code == 2
    assert "Gate release: spec.rules[0]: rule rule-0 can never be met" in ran.err
    assert "125 cases" in ran.err


def test_the_cases_of_an_active_version_cannot_change_unnoticed(project):
    first, edited = evaluation([RIGHT, WRONG]), evaluation([RIGHT])
    first[0]["spec"]["version"] = edited[0]["spec"]["version"] = "1"
    assert project.cli("validate", project.write("eval.yaml", edited)).code == 0
    assert project.run(first).code == 1
    for ran in (project.run(edited), project.cli("validate", "eval.yaml")):
        assert ran.code == 2
        assert "spec.version: the cases of Dataset cases@1 have changed" in ran.err
    edited[0]["spec"]["version"] = "2"
    assert project.run(edited).code == 0
