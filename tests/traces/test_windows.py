"""Runs on windows of stored traces, and the cases that their failures become."""

import json
import random
import time
from unittest import mock

import pytest

from evalops.api.base import moment
from evalops.store import open_store
from evalops.traces.archive import Archive
from evalops.traces.intake import Export, Intake
from evalops.traces.sampling import Keeping
from tests.project import evaluation, manifest
from tests.traces.exports import exchange, request, span, stored_lines, tool

FINE = {"type": "contains", "value": "fine"}
HOUR = 3600


def ago(seconds):
    return mock.patch("time.time", lambda real=time.time: real() - seconds)


def receive(project, *spans, arrived=0):
    with ago(arrived):
        export = Export(json.dumps(request(*spans)).encode(), is_json=True)
        assert Intake(str(project.folder / ".evalops")).commit("_local", Keeping.of(), [export])[0].status == 200


def monitor(checks=(FINE,), rules=({"min": 1},), traces=None, **run):
    source = {"traces": {"window": "1h", "settle": "1s", **(traces or {})}}
    return [manifest("Dataset", "cases", source=source), *evaluation([], checks, rules, **run)[1:]]


def test_a_window_takes_whole_traces_that_ended_in_it(project):
    receive(project, tool(1, 2, "long-ago", ago=3 * HOUR), exchange(2, ago=2 * HOUR), arrived=2 * HOUR)
    receive(project, exchange(1, took=3 * HOUR), exchange(3, ago=2 * HOUR), tool(4, 2, "under-way"), span(5, 1))
    receive(project, exchange(6, "other"), exchange(7, attributes={"evalops.context": "[" * 99 + "]" * 99}))
    manifests = monitor(traces={"where": "input != 'other'"})
    assert project.run(manifests).verdict["outcome"] == "error"
    assert project.cli("validate", "eval.yaml").code == 0
    assert {int(each["caseId"], 16): each["outcome"] for each in project.results()} == {1: "passed", 7: "error"}
    assert "long-ago" in project.cli("results", "candidate").out


def test_each_run_pins_its_own_window_and_a_rescoring_keeps_it(project):
    receive(project, exchange(1))
    assert project.run(monitor(components={"service": "shop"})).code == 0
    receive(project, exchange(2, said="bad"))
    again = monitor(target={"recorded": {"run": "candidate"}})
    again[-1]["metadata"]["name"] = "again"
    assert (project.run(again).code, project.run(monitor()).code) == (0, 1)
    assert project.cli("export", "again", "--output", "binder").code == 0
    assert project.cli("verify", "binder").code == 0


def test_an_empty_window_never_passes(project):
    receive(project, exchange(1, ago=2 * HOUR))
    ran = project.run(monitor(rules=[{"metric": "failures", "max": 0}]))
    assert (ran.code != 0, ran.verdict["outcome"], "has no traces from" in ran.err) == (True, "error", True)


def test_an_old_window_promotes_nothing(project):
    receive(project, exchange(1))
    manifests = monitor(components={"service": "shop"})
    manifests[2]["spec"]["requires"] = {"target": ["recorded"]}
    project.run(manifests)
    asking = ("check", "--gate", "release", "--component", "service=shop")
    assert project.cli(*asking).code == 0
    with ago(-2 * HOUR):
        assert "NoFreshData" in project.cli(*asking).out


@pytest.mark.parametrize("leak", ["Her card is {}", '{{"cardNumber": "{}"}}', 'password="is {}"'])
def test_a_leak_is_found_though_it_was_redacted(project, leak):
    receive(project, exchange(1, said=leak.format("4111 1111 1111 1111")))
    assert project.run(monitor([{"type": "pii"}])).verdict["outcome"] == "blocked"
    assert b"4111 " not in b"".join(stored_lines(project.folder))


@pytest.mark.parametrize(("failing", "outcome"), [(3, "passed"), (8, "blocked")])
def test_a_window_is_compared_with_an_earlier_one(project, failing, outcome):
    manifests = monitor(rules=[{"maxDrop": 0.1, "unpaired": True}], baseline={"earlier": "1d"})
    with ago(25 * HOUR):
        receive(project, *(exchange(n, said="bad" if n == 1 else "fine") for n in range(1, 11)))
        assert "at least 1d earlier" in project.run(manifests).verdict["rules"][0]["message"]
    receive(project, *(exchange(100 + n, said="bad" if n < failing else "fine") for n in range(20)))
    for _ in range(2):  # the first of these is too recent to be the second's baseline
        (rule,) = project.run(manifests).verdict["rules"]
        assert (rule["outcome"], rule["drop"]) == (outcome, pytest.approx(failing / 20 - 0.1))
    assert project.cli("report", "candidate", "--format", "html").code == 0


def test_expired_spans_are_deleted_and_others_stay(project):
    receive(project, exchange(1, "old"), arrived=2 * HOUR)
    receive(project, exchange(2, "new"))
    archive = Archive(open_store(str(project.folder / ".evalops")))
    archive.forget(*archive.hours()[0])
    assert [json.loads(line)["attributes"]["input.value"] for line in stored_lines(project.folder)] == ["new"]
    assert len(archive.hours()) == 1


def test_failures_are_promoted_approved_fixed_and_come_back(project):
    asked = ["Where is it?", "where  is IT?", "second", "third", "grave", "good"]
    risks = {"grave": {"evalops.risk": "critical"}}
    spans = (exchange(n, q, "fine" if q == "good" else f"no {n}", risks.get(q)) for n, q in enumerate(asked, 1))
    receive(project, *spans)
    project.run(monitor())
    assert (
        "Left out 1 failure past --per-cluster"
        in project.cli("dataset", "promote", "candidate", "--per-cluster", 3).out
    )
    file = project.folder / "promoted.jsonl"
    drafts = {case["input"]: case for case in map(json.loads, file.read_text().splitlines())}
    assert drafts.keys() == {"grave", "Where is it?", "second"}
    first = drafts["Where is it?"]
    assert (first["state"], "output" in first, first["metadata"]["traceId"]) == ("drafted", False, f"{1:032x}")
    assert first["metadata"]["promoted"].items() >= {"run": "candidate", "occurrences": 2, "output": "no 1"}.items()

    def release(agent):
        project.write("agent.py", f"def answer(input, context):\n    return {agent}")
        dataset = manifest("Dataset", "cases", source={"file": file.name}, purpose="regression")
        code = project.run(
            [dataset, *evaluation([], [FINE], target={"python": {"function": "agent.py:answer"}})[1:]]
        ).code
        rows = json.loads(project.cli("dataset", "failures", "candidate", "-o", "json").out or "[]")
        return code, {row["input"]: row["standing"] for row in rows}

    file.write_text(file.read_text().replace('"drafted"', '"approved"').rstrip())
    assert "Added 1 drafted case" in project.cli("dataset", "promote", "candidate").out
    assert "no new failure" in project.cli("dataset", "promote", "candidate").out
    expected = {"Where is it?": "fixed", "grave": "fixed", "second": "still failing"}  # the draft does not run
    assert release("'no' if input == 'second' else 'fine'") == (1, expected)
    expected |= {"grave": "came back", "second": "fixed"}
    assert release("'no' if input == 'grave' else 'fine'") == (1, expected)
    assert "1 came back, 0 still failing, 0 unknown, 2 fixed" in project.cli("dataset", "failures", "candidate").out
    assert project.cli("export", "candidate", "--output", "binder").code == 0
    assert "| came back since `candidate` |" in project.cli("report", "candidate", "--format", "markdown").out
    counts = '"counts":{"came back":1,"still failing":0,"unknown":0,"fixed":2}'
    assert counts in (project.folder / "binder/report.html").read_text()


@pytest.mark.parametrize(
    ("check", "own", "standing"),
    [
        ({"type": "contains", "value": "no"}, {}, "unknown"),
        ({"type": "contains", "value": "no"}, {"expected": "fine", "checks": [FINE]}, "unknown"),
        ({"type": "equals"}, {"expected": "no"}, "fixed"),
        ({"type": "contains", "value": "{{ expected }}"}, {"expected": "no"}, "fixed"),
        ({"type": "fromCase"}, {"checks": [{"type": "contains", "value": "no"}]}, "fixed"),
    ],
)
def test_a_failure_is_fixed_only_if_something_tested_it_again(project, check, own, standing):
    row = {"id": "a", "input": "q", "output": "no", "metadata": {"promoted": {"evaluators": ["other"]}}, **own}
    assert project.run(evaluation([row], [check])).code == 0
    assert f"1 {standing}" in project.cli("dataset", "failures", "candidate").out


@pytest.mark.parametrize("start", ["", "\ufeff", "// refunds\n", "```json\n"])
def test_nothing_is_promoted_into_a_file_that_a_line_would_break(project, start):
    file = project.write("promoted.jsonl", content := start + '[{"input": "kept"}]')
    project.run(evaluation([{"input": "q", "output": "no"}], [FINE]))
    assert "is a JSON array" in project.cli("dataset", "promote", "candidate").err
    assert file.read_text("utf-8") == content


def test_a_request_that_crashed_is_promoted_and_other_errors_are_counted(project):
    crashed = span(1, 1, {"input.value": "boom"}, status={"code": 2})
    receive(project, crashed, span(2, 1, {"evalops.risk": "high"}, status={"code": 2}), tool(3, 2, "orphan", ago=700))
    assert project.run(monitor()).verdict["outcome"] == "error"
    out = project.cli("dataset", "promote", "candidate").out
    assert ("1 failure of measurement" in out, "1 failure with no recorded input" in out) == (True, True)
    assert json.loads((project.folder / "promoted.jsonl").read_text())["input"] == "boom"


@pytest.mark.parametrize("odd", [-1, 5, "up"])
@pytest.mark.parametrize("where", ["true", "has(case.metadata.feedback)"])
def test_feedback_on_another_scale_leaves_only_its_own_trace_unknown(project, odd, where):
    given = (1, 0.5, odd, True)
    receive(project, *(exchange(n, attributes={"evalops.feedback": each}) for n, each in enumerate(given, 1)))
    content = {"type": "cel", "value": "!has(case.metadata.feedback) || case.metadata.feedback >= 0.5"}
    assert project.run(monitor([content], traces={"where": where})).verdict["outcome"] == "error"
    outcomes = {int(each["caseId"], 16): each["outcome"] for each in project.results()}
    assert outcomes == {1: "passed", 2: "passed", 3: "error", 4: "passed"}
    (plan,) = (project.folder / ".evalops").rglob("plan.json")
    assert json.loads(plan.read_text())["inputs"]["datasets"][0]["window"]["feedback"] == 2.5 / 4


def test_the_report_and_the_memo_state_the_window(project):
    receive(project, exchange(1))
    project.run(monitor())
    (window,) = json.loads(project.cli("report", "candidate", "--format", "json").out)["windows"]
    assert moment(window["end"]) - moment(window["start"]) == HOUR
    project.cli("export", "candidate", "--output", "binder")
    stated = "from {start} to {end}".format(**window)
    assert stated in project.cli("report", "candidate", "--format", "markdown").out
    assert stated in (project.folder / "binder/memo.md").read_text()


def test_odd_attributes_stop_no_run(project):
    chance = random.Random(8)
    keys = [
        *(f"gen_ai.{name}" for name in ("input.messages", "output.messages", "tool.name", "tool.call.id")),
        *(f"gen_ai.{name}" for name in ("usage.input_tokens", "usage.cost", "retrieval.documents", "prompt.0.role")),
        *(f"gen_ai.{name}" for name in ("completion.0.tool_calls.0.id", "tool.call.arguments", "request.model")),
        *(f"evalops.{name}" for name in ("risk", "scenario", "context", "state", "feedback", "metadata.risk")),
        *("input.value", "output.value", "llm.output_messages.0.message.contents.0.message_content.text"),
    ]
    inner = ["role", "parts", "type", "content", "tool_calls", "function", "id", "name", "arguments"]

    def anything(depth=0):
        simple = ["", "critical", "tool_call", "text", "assistant", "tool_call_response", "{", -1, 2**62, 0.5, True]
        match chance.randrange(4) if depth < 4 else 0:
            case 0:
                return chance.choice(simple)
            case 1:
                return {key: anything(depth + 1) for key in chance.sample(inner, 4)}
        return [anything(depth + 1) for _ in range(chance.randrange(3))]

    def odd(trace, number):
        attributes = {key: anything() for key in chance.sample(keys, 6)}
        attributes["gen_ai.operation.name"] = chance.choice(["chat", "execute_tool", "retrieval", 1])
        return span(trace, number, attributes, parent=number > 1 and chance.randrange(1, 6))

    receive(project, *(odd(trace, number) for trace in range(1, 401) for number in range(1, 5)))
    ran = project.run(monitor())
    assert (ran.status["phase"], ran.status["summary"]["results"], ran.status["summary"]["passed"]) == (
        "Completed",
        400,
        0,
    )
