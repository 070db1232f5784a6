"""Fields and values of the API whose behaviour the tests of their own packages leave out."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from evalops import __version__
from evalops.api.fields import seconds
from tests.programs import require
from tests.project import evaluation, manifest
from tests.scripted_server import chat

RIGHT = [{"id": "a", "input": "q", "expected": "yes", "output": "yes"}]
DATASET, EVALUATOR, GATE, RUN = range(4)


def with_spec(manifests, which, **spec):
    manifests[which]["spec"] |= spec
    return manifests


def test_the_statuses_and_the_verdict_of_a_model_s_run(project, server):
    server.reply = lambda call: chat("A: 42" if "6" in call.prompt else "A: 1,000", usage=(100, 10))
    rows = [{"question": "6 times 7?", "answer": "#### 42"}, {"question": "9 times 9?", "answer": "#### 81"}]
    check = {"type": "number", "extract": "A: (.*)", "extractValue": "#### (.*)"}
    target = {"model": {"provider": "llm", "name": "small", "system": "Be brief.", "prompt": "Solve {{ input }}"}}
    manifests = evaluation(rows, [check], [{"min": 0.5, "bound": "point"}], target=target, components={"prompt": "v12"})
    with_spec(manifests, DATASET, version="2027.1", fields={"input": "question", "expected": "answer"})
    ran = project.run([server.provider(prices={"small": {"input": 1000, "output": 2000}}), *manifests])

    status, result = ran.status, ran.get("GateResult", "candidate.release")
    assert (ran.code, status["phase"], status["progress"]) == (0, "Completed", {"done": 2, "total": 2})
    counts = {"cases": 2, "results": 2, "passed": 1, "failed": 1, "errored": 0, "criticalFailures": 0}
    assert status["summary"].items() >= counts.items()
    assert status["summary"]["passRate"] == pytest.approx({"value": 0.5, "low": 0.0945, "high": 0.9055}, abs=1e-4)
    spent = {name: status["summary"]["metrics"][name] for name in ("inputTokens", "outputTokens", "cost")}
    assert spent == pytest.approx({"inputTokens": 200, "outputTokens": 20, "cost": 0.24})
    assert status["evaluators"] == [{"name": "check", "passed": 1, "failed": 1, "errored": 0, "metrics": {}}]
    assert status["gates"] == [{"name": "release", "outcome": "passed"}]
    assert (result["status"]["decision"], result["status"]["rules"][0]["value"]) == ("go", 0.5)

    spec = result["spec"]
    assert (spec["runUID"], spec["components"]) == (ran.get("EvalRun")["metadata"]["uid"], {"prompt": "v12"})
    assert (spec["target"]["kind"], spec["target"]["name"], spec["datasets"][0]["version"]) == (
        "model",
        "small",
        "2027.1",
    )
    pinned = [spec["gateDigest"], *(spec[field][0]["digest"] for field in ("datasets", "evaluators", "providers"))]
    assert pinned == [ran.get(kind)["status"]["digest"] for kind in ("Gate", "Dataset", "Evaluator", "Provider")]


@pytest.mark.parametrize(
    ("which", "passing", "blocking"),
    [
        (DATASET, ["active"], ["draft", "reviewing", "deprecated", "archived"]),
        (EVALUATOR, ["active", "calibrated"], ["experimental", "deprecated"]),
        (GATE, ["active"], ["draft", "deprecated", "retired"]),
    ],
)
def test_every_stage(project, which, passing, blocking):
    def objections(stage):
        verdict = project.run(with_spec(evaluation(RIGHT), which, stage=stage)).verdict
        return verdict["outcome"], [each["reason"] for each in verdict.get("objections", [])]

    assert list(map(objections, passing)) == [("passed", [])] * len(passing)
    assert list(map(objections, blocking)) == [("blocked", ["NotActive"])] * len(blocking)


@pytest.mark.parametrize(("which", "kind"), [(DATASET, "Dataset"), (EVALUATOR, "Evaluator"), (GATE, "Gate")])
def test_a_reference_pins_a_version_or_a_digest_that_the_card_does_not_change(project, which, kind):
    digest = project.run(evaluation(RIGHT)).get(kind)["status"]["digest"]

    def code_of(pin):
        manifests = with_spec(evaluation(RIGHT), which, version="2", owner="quality", description="For releases.")
        name = manifests[which]["metadata"]["name"]
        return project.run(with_spec(manifests, RUN, **{f"{kind.lower()}s": [f"{name}@{pin}"]})).code

    assert [code_of(pin) for pin in (digest, "2", "sha256:" + "0" * 64, "1")] == [0, 0, 2, 2]


def test_a_rule_tells_datasets_apart_by_every_purpose(project):
    purposes = ["smoke", "golden", "regression", "redTeam", "holdout", "production", "calibration", "synthetic"]
    datasets = [
        manifest(
            "Dataset", purpose.lower(), purpose=purpose, source={"inline": [{"input": purpose, "output": "a"}] * n}
        )
        for n, purpose in enumerate(purposes, 1)
    ]
    rules = [{"min": 1, "where": f"case.purpose == '{purpose}'"} for purpose in purposes]
    _, *others = evaluation([], [{"type": "equals", "value": "a"}], rules, datasets=[each.lower() for each in purposes])
    assert [rule["cases"] for rule in project.run([*datasets, *others]).verdict["rules"]] == list(range(1, 9))


SEEN = {
    "case.id": "a",
    "case.dataset": "cases",
    "case.purpose": "smoke",
    "case.risk": "high",
    "case.scenario": "refund",
    "case.tags[0]": "t",
    "case.metadata.team": "billing",
    "input": "q",
    "expected": "e",
    "context.shop": "s",
    "output": '{"n": 3}',
    "json.n": 3,
    "trace.messages[0].role": "user",
    "trace.toolCalls[0].name": "find",
    "trace.toolCalls[0].arguments.id": 7,
    "trace.toolCalls[0].result": "found",
    "trace.retrieved[0]": "d1",
    "trace.initialState.paid": 0,
    "trace.state.paid": 5,
    "usage.inputTokens": 11,
    "latency": 1.5,
}


def test_templates_and_conditions_see_the_same(project):
    trace = {
        "messages": [{"role": "user", "content": "q"}],
        "toolCalls": [{"name": "find", "arguments": {"id": 7}, "result": "found"}],
        "retrieved": ["d1"],
        "initialState": {"paid": 0},
        "state": {"paid": 5},
    }
    case = {"id": "a", "input": "q", "expected": "e", "context": {"shop": "s"}, "team": "billing", "tags": ["t"]}
    answer = {"output": '{"n": 3}', "trace": trace, "usage": {"inputTokens": 11}, "latency": 1.5}
    checks = [{"type": "cel", "value": f"{name} == {value!r}"} for name, value in SEEN.items()]
    checks += [
        {"type": "equals", "value": f"{{{{ output if {name} == {value!r} else 0 }}}}"} for name, value in SEEN.items()
    ]
    manifests = evaluation([case | answer | {"risk_level": "high", "scenario": "refund"}], checks)
    project.run(with_spec(manifests, DATASET, purpose="smoke"))
    (evaluated,) = project.results()[0]["evaluations"]
    assert evaluated["outcome"] == "passed", evaluated


def test_a_file_a_config_map_and_a_pushed_digest_give_the_same_cases(project):
    table = "id,input,expected,output\na,q,yes,yes\n"
    project.write("cases.csv", table)
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "data"}, "data": {"cases.csv": table}}
    specs = [
        {},
        {"source": {"file": "cases.csv"}},
        {"source": {"configMap": {"name": "data", "key": "cases.csv"}}},
        {"source": {"digest": project.cli("dataset", "push", "cases.csv").out.strip()}, "format": "csv"},
    ]
    runs = [project.run([config_map, *with_spec(evaluation(RIGHT), DATASET, **spec)]) for spec in specs]
    assert [ran.code for ran in runs] == [0] * 4
    assert len({ran.get("Dataset")["status"]["digest"] for ran in runs}) == 1


def test_a_number_is_a_risk_only_once_it_is_mapped_as_the_error_shows(project):
    manifests = evaluation([RIGHT[0] | {"output": "no", "severity": 4}])
    refused = project.run(manifests)
    assert (refused.code, "fields" in refused.err) == (2, True)
    mapped = project.run(with_spec(manifests, DATASET, fields={"risk": "{{ {4: 'critical'}[row.severity] }}"}))
    assert mapped.status["summary"]["criticalFailures"] == 1


def test_a_system_message_and_a_rubric_may_be_files(project, server):
    project.write("system.txt", "Answer {{ context.shop }}'s customers.")
    project.write("rubric.md", "It says {{ expected }} politely.")
    server.replies(chat("yes"), chat('{"passed": true}'))
    target = {"model": {"provider": "llm", "name": "m", "system": {"file": "system.txt"}}}
    manifests = evaluation([{"input": "q", "expected": "yes", "context": {"shop": "Acme"}}], target=target)
    manifests[EVALUATOR]["spec"] = {"judge": {"provider": "llm", "model": "m", "rubric": {"file": "rubric.md"}}}
    project.run([server.provider(), *manifests])
    asked, judged = (call.body["messages"] for call in server.calls)
    assert asked[0] == {"role": "system", "content": "Answer Acme's customers."}
    assert "It says yes politely." in str(judged)


def test_the_memo_has_all_of_the_use_case(project):
    use_case = {"id": "refunds", "riskTier": "tier-two", "approvedUse": "Small refunds", "prohibitedUse": "Closures"}
    project.run(with_spec(evaluation(RIGHT), GATE, useCase=use_case))
    assert project.cli("export", "candidate", "--output", "binder").code == 0
    memo = (project.folder / "binder/memo.md").read_text()
    assert [text for text in use_case.values() if text not in memo] == []


def test_the_defaults_of_a_run(project):
    spec = project.run(evaluation(RIGHT)).get("EvalRun")["spec"]
    timing = {"caseTimeout": "120s", "deadline": "6h", "startDeadline": "10m"}
    assert spec["execution"].items() >= (timing | {"concurrency": 32, "retries": 4, "priority": 0}).items()
    assert (spec["repeats"], spec["cancel"], spec["execution"]["stopWhenBlocked"]) == (1, False, False)


def test_durations():
    assert list(map(seconds, ["250ms", "90s", "30m", "6h", "1h30m", "30d"])) == [0.25, 90, 1800, 21600, 5400, 2592000]


def test_every_kind_is_namespaced_and_in_one_category(project):
    specs = [crd["spec"] for crd in yaml.safe_load_all(project.cli("crds").out)]
    assert {(spec["group"], spec["scope"], *spec["names"]["categories"]) for spec in specs} == {
        ("evalops.io", "Namespaced", "evalops")
    }


def test_kubectl_finds_the_plugin():
    environment = os.environ | {"PATH": str(Path(sys.executable).parent), "KUBECONFIG": os.devnull}
    shown = subprocess.check_output([require("kubectl"), "evalops", "--version"], env=environment, text=True)
    assert shown == f"evalops {__version__}\n"
