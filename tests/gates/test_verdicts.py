"""Verdicts as users get them: from manifests, through `evalops run`."""

import json
import subprocess
import sys

import pytest
import yaml

from tests.project import ROOT, evaluation, manifest


def rows(marks, **fields):
    """A right answer for each P and a wrong one for each F."""
    return [{"id": f"c{n}", "input": "q", "expected": "P", "output": mark, **fields} for n, mark in enumerate(marks)]


def outcome_of(ran):
    return ran.code, ran.verdict["outcome"], [each["reason"] for each in ran.verdict.get("objections", [])]


def named(manifests, name):
    manifests[-1]["metadata"]["name"] = name
    return manifests


@pytest.mark.parametrize(
    ("action", "code", "outcome"),
    [("block", 1, "blocked"), ("requireApproval", 4, "approvalRequired"), ("warn", 0, "passed")],
)
def test_a_failing_rule_takes_its_action(project, action, code, outcome):
    ran = project.run(evaluation(rows("PF"), rules=[{"min": 1, "action": action}]))
    assert outcome_of(ran) == (code, outcome, [])
    assert ran.verdict["rules"][0]["value"] == 0.5


def test_a_critical_failure_is_not_averaged_away(project):
    cases = [*rows("P" * 99), {**rows("F")[0], "id": "grave", "risk": "critical"}]
    assert outcome_of(project.run(evaluation(cases, rules=[{"min": 0.9}]))) == (1, "blocked", ["CriticalFailures"])


def test_an_unanswered_case_is_an_error_only_where_it_could_matter(project):
    cases = [*rows("PPP"), {"id": "silent", "input": "q", "expected": "P"}]
    assert outcome_of(project.run(evaluation(cases, rules=[{"min": 0.75}]))) == (0, "passed", [])
    assert outcome_of(project.run(evaluation(cases, rules=[{"min": 0.8}]))) == (3, "error", [])


def test_easy_cases_lift_nothing(project):
    manifests = evaluation(rows("PF"), rules=[{"min": 0.9}], datasets=["cases", "easy"])
    easy = manifest("Dataset", "easy", source={"inline": rows("P" * 50)})
    assert project.run([easy, *manifests]).code == 0
    manifests[2]["spec"]["requires"] = {"datasets": ["cases"]}
    assert project.run([easy, *manifests]).code == 1


@pytest.mark.parametrize(
    ("requires", "named_in_message"),
    [
        ({"datasets": ["cases", "golden"]}, "dataset golden"),
        ({"datasets": ["cases@2"]}, "dataset cases@2"),
        ({"evaluators": ["check@sha256:" + "0" * 64]}, "evaluator check@sha256"),
        ({"target": ["model", "container"]}, "model or container"),
        ({"repeats": 2}, "2 repeats"),
        ({"baseline": {"selector": {"branch": "main"}}}, "branch"),
    ],
)
def test_a_run_that_lacks_a_requirement_is_blocked(project, requires, named_in_message):
    manifests = evaluation(rows("P"))
    manifests[2]["spec"]["requires"] = requires
    ran = project.run(manifests)
    assert outcome_of(ran) == (1, "blocked", ["RequirementNotMet"])
    assert named_in_message in ran.verdict["objections"][0]["message"]


def test_a_run_that_meets_every_requirement_passes(project):
    manifests = evaluation([*rows("P", trial=0), *rows("P", trial=1)])
    manifests[0]["spec"]["version"] = "2"
    manifests[2]["spec"]["requires"] = {
        "datasets": ["cases@2"],
        "evaluators": ["check"],
        "target": ["recorded"],
        "repeats": 2,
    }
    assert outcome_of(project.run(manifests)) == (0, "passed", [])


def test_a_required_dataset_or_evaluator_must_have_a_case(project):
    manifests = evaluation(rows("P"), datasets=["cases", "attacks"], evaluators=["check", "safety"])
    manifests[2]["spec"]["requires"] = {"datasets": ["cases", "attacks"], "evaluators": ["check", "safety"]}
    attacks = manifest("Dataset", "attacks", source={"inline": rows("F", state="quarantined")})
    safety = manifest("Evaluator", "safety", checks=[{"type": "json"}], select={"where": "case.risk == 'high'"})
    ran = project.run([attacks, safety, *manifests])
    assert outcome_of(ran) == (1, "blocked", ["RequirementNotMet"])
    assert "dataset attacks, evaluator safety" in ran.verdict["objections"][0]["message"]


@pytest.mark.parametrize(
    ("place", "stage", "message"),
    [
        (0, "draft", "dataset cases is draft"),
        (1, "experimental", "evaluator check is"),
        (2, "retired", "gate is retired"),
    ],
)
def test_what_is_not_active_blocks(project, place, stage, message):
    manifests = evaluation(rows("P"))
    manifests[1]["spec"]["stage"] = "calibrated"
    manifests[place]["spec"]["stage"] = stage
    ran = project.run(manifests)
    assert outcome_of(ran) == (1, "blocked", ["NotActive"])
    assert ran.verdict["objections"][0]["message"].count(" is ") == 2
    assert message in ran.verdict["objections"][0]["message"]


def test_selected_cases_pass_no_gate(project):
    assert outcome_of(project.run(evaluation(rows("PP"), select={"limit": 5}))) == (1, "blocked", ["SelectedCases"])


@pytest.mark.parametrize(
    ("rules", "advice"),
    [
        ([], "at least 1"),
        ([{}], "needs a threshold"),
        ([{"min": 0.9, "max": 0.1}], "nothing can pass"),
        ([{"metric": "accuracy", "min": 1}], "unknown metric"),
        ([{"metric": "pass@0", "min": 1}], "unknown metric"),
        ([{"min": 95}], "0.95"),
        ([{"maxDrop": 2}], "0.95"),
        ([{"max": 0.5, "bound": "lower"}], "goes with"),
        ([{"maxDrop": 0.5, "bound": "upper"}], "goes with"),
        ([{"metric": "latencyP95", "max": 5, "bound": "upper"}], "no interval"),
        ([{"metric": "regressions", "maxDrop": 0}], "use max"),
        ([{"min": 1, "by": "team"}], "metadata.team"),
        ([{"min": 1, "where": "output != ''"}], "output"),
        ([{"min": 1, "name": "same"}, {"min": 0, "name": "same"}], "name of its own"),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(project, rules, advice):
    ran = project.run(evaluation(rows("P"), rules=rules))
    assert ran.code == 2
    assert advice in ran.err


@pytest.mark.parametrize(
    ("marks", "change", "advice"),
    [
        ("PP", {"baseline": None}, "set spec.baseline"),
        ("PP", {"baseline": {"selector": {"branch": "main"}}}, "no passed run matches"),
        ("PP", {"checks": [{"type": "contains"}]}, "evaluator check is not the same"),
        ("P", {}, "lacks 1 case of baseline old"),
    ],
)
def test_a_comparison_that_would_be_unfair_is_an_error(project, marks, change, advice):
    project.run(named(evaluation(rows("PP")), "old"))
    ran = project.run(evaluation(rows(marks), rules=[{"maxDrop": 0.5}], **{"baseline": {"run": "old"}, **change}))
    assert outcome_of(ran) == (3, "error", [])
    assert advice in ran.verdict["rules"][0]["message"]
    assert "rescor" in ran.verdict["rules"][0]["message"]


def test_a_required_baseline_must_exist_and_have_passed(project):
    main = {"selector": {"branch": "main"}}
    manifests = evaluation(rows("PP"), baseline=main)
    manifests[2]["spec"]["requires"] = {"baseline": main}
    project.run(named(evaluation(rows("PF")), "bad"), "--label", "branch=main")
    assert outcome_of(project.run(manifests)) == (3, "error", ["NoBaseline"])
    project.run(named(evaluation(rows("PP")), "good"), "--label", "branch=main")
    ran = project.run(manifests)
    assert (ran.code, ran.status["summary"]["comparison"]["baseline"]) == (0, "good")


def test_the_shard_count_changes_nothing(project):
    cases = [{**row, "scenario": f"s{n % 3}", "latency": n / 7} for n, row in enumerate(rows("PPFPEPPFP" * 5))]
    rules = [{"min": 0.3, "by": "scenario", "bound": "lower"}, {"metric": "latencyP95", "max": 6}]
    one, five = (project.run(evaluation(cases, rules=rules, execution={"shards": shards})) for shards in (1, 5))
    assert (one.status["summary"], one.verdict["rules"]) == (five.status["summary"], five.verdict["rules"])


def test_the_manuals_gate_passes_a_good_run(project):
    gate = yaml.safe_load((ROOT / "docs/gates.md").read_text().split("```yaml\n")[1].split("```")[0])
    dataset, evaluator, _, run = evaluation(rows("P" * 40, risk="high", latency=1.5), baseline={"run": "old"})
    project.run(named(evaluation(dataset["spec"]["source"]["inline"]), "old"))
    assert outcome_of(project.run([dataset, evaluator, gate, run])) == (0, "passed", [])


def test_rates_need_no_scipy(project):
    project.run(named(evaluation(rows("PP")), "old"))
    rules = [{"min": 0.1, "maxDrop": 0.9, "bound": "lower"}]
    project.write("eval.yaml", evaluation(rows("PP"), rules=rules, baseline={"run": "old"}))
    script = "import sys, evalops.cli.main as m; sys.exit(m.invoke(['run', 'eval.yaml']) or 'scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=project.folder, check=False).returncode == 0


def test_tau_bench_gives_its_published_pass_to_the_k(project, shared_data):
    rules = [{"metric": f"pass^{k}", "min": 0.25} for k in range(1, 5)]
    manifests = evaluation([], checks=[{"type": "number", "value": 1}], rules=rules)
    manifests[0]["spec"] = {
        "source": {"file": str(shared_data / "tau-bench/gpt-4o-airline.json")},
        "fields": {"id": "task_id", "input": "{{ row.info.task.instruction }}", "output": "{{ row.reward | tojson }}"},
    }
    ran = project.run(manifests)
    summary = ran.status["summary"]
    assert (summary["cases"], summary["results"], summary["passed"]) == (50, 200, 84)
    assert [round(summary["metrics"][f"pass^{k}"], 3) for k in range(1, 5)] == [0.420, 0.273, 0.220, 0.200]
    assert [round(summary["metrics"][f"pass@{k}"], 3) for k in range(2, 5)] == [0.567, 0.660, 0.720]
    assert [rule["outcome"] for rule in ran.verdict["rules"]] == ["passed", "passed", "blocked", "blocked"]


def test_gsm8k_is_blocked_by_a_drop_one_way_and_passes_the_other(project, shared_data):
    path = shared_data / "gsm8k/example_model_solutions.jsonl"

    def run(name, model, **spec):
        check = {"type": "number", "extract": "A: (.*)", "extractValue": "A: (.*)"}
        manifests = evaluation([], checks=[check], rules=[{"maxDrop": 0.02, "bound": "lower"}], **spec)
        fields = {"input": "question", "expected": "ground_truth", "output": f"{{{{ row['175b_{model}'].solution }}}}"}
        manifests[0]["spec"] = {"version": model, "source": {"file": str(path)}, "fields": fields}
        return project.run(named(manifests, name))

    assert run("verified", "verification", gates=[]).status["summary"]["passed"] == 742
    worse = run("tuned", "finetuning", baseline={"run": "verified"})
    better = run("verified-again", "verification", baseline={"run": "tuned"})
    assert (outcome_of(worse), outcome_of(better)) == ((1, "blocked", []), (0, "passed", []))
    assert worse.verdict["rules"][0]["drop"] == pytest.approx((742 - 458) / 1319)

    published = [json.loads(line) for line in path.read_text().splitlines()]
    lost = {
        r["question"] for r in published if r["175b_verification"]["is_correct"] > r["175b_finetuning"]["is_correct"]
    }
    comparison = worse.status["summary"]["comparison"]
    assert (comparison["grade"], comparison["paired"], comparison["newlyFailing"]["count"]) == (
        "material",
        1319,
        len(lost),
    )
    assert [change["what"] for change in comparison["changes"]] == ["datasets.cases"]
    listed = json.loads(project.cli("diff", "verified", "tuned", "-o", "json").out)["newlyFailing"]
    questions = {row["caseId"]: row["input"] for row in project.results("tuned")}
    assert {questions[case["caseId"]] for case in listed} == lost
