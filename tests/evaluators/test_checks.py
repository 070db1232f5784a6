import itertools
import json
import random

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from tests.evaluators.scoring import outcomes, results, score, suite
from tests.project import manifest

P, F, E = "passed", "failed", "error"
SCHEMA = {"type": "object", "required": ["a"], "properties": {"a": {"type": "integer"}}}


def calls(*made):
    return {"trace": {"toolCalls": [call if isinstance(call, dict) else {"name": call} for call in made]}}


def refund(**arguments):
    return {"name": "refund", "arguments": arguments}


def tools(match, *value):
    return {"type": "toolCalls", "match": match, "value": list(value)}


# A check, a row or just its output, the outcome, and the outcome under negate.
TABLE = [
    ({"type": "equals", "value": "Paris"}, " Paris\n", P, F),
    ({"type": "equals", "value": "Paris"}, "paris", F, P),
    ({"type": "equals", "value": "Straße", "ignoreCase": True}, "STRASSE", P, F),
    ({"type": "equals", "value": {"a": [1, 2]}}, '{"a": [1.0, 2]}', P, F),
    ({"type": "equals", "value": True}, "1", F, P),
    ({"type": "equals", "value": ["a", "b"], "match": "any"}, "b", P, F),
    ({"type": "equals", "value": "42"}, "<think>41</think>42", P, F),
    ({"type": "equals"}, "no expected", E, E),
    ({"type": "equals"}, {"output": "a", "expected": ["a"]}, E, E),
    ({"type": "equals", "match": "all"}, {"output": "", "expected": " "}, E, E),
    ({"type": "equals", "value": "a"}, {"trace": {"toolCalls": []}}, E, E),
    ({"type": "contains", "value": "caf\u00e9"}, "un cafe\u0301", P, F),
    ({"type": "contains", "value": ["a", "b"], "match": "all"}, "b a", P, F),
    ({"type": "contains", "value": ["a", "b"], "match": "ordered"}, "b a", F, P),
    ({"type": "contains", "value": ["a", "a"], "match": "ordered"}, "a", F, P),
    ({"type": "contains", "value": ["x", "b"], "match": "none"}, "b a", F, P),
    ({"type": "contains", "value": "{{ context.city }}"}, {"output": "Rome", "context": {"city": "Rome"}}, P, F),
    ({"type": "contains", "value": "{{ context.absent }}"}, "a", E, E),
    ({"type": "contains"}, {"output": "{{ 6 * 7 }}", "expected": "{{ 6 * 7 }}"}, P, F),
    *(
        (
            {"type": kind, "match": "all"},
            {"output": "a", "expected": empty, "trace": {"state": {}, "toolCalls": []}},
            E,
            E,
        )
        for kind in ("contains", "regex", "state", "toolCalls")
        for empty in (None, "", " ", [], [""], [None], {})
    ),
    ({"type": "regex", "value": r"^\d{3}$"}, "123", P, F),
    ({"type": "regex", "value": "(a+)+$"}, "a" * 5000 + "!", F, P),
    ({"type": "regex"}, {"output": "a", "expected": "("}, E, E),
    ({"type": "number", "value": 1000}, "1,000.0", P, F),
    ({"type": "number", "value": 0.3, "tolerance": 0.1}, "0.4", P, F),
    ({"type": "number", "value": str(10**30)}, str(10**30 + 1), F, P),
    ({"type": "number", "value": 1}, "nan", F, F),
    ({"type": "number"}, {"output": "1", "expected": "one"}, E, E),
    ({"type": "number", "value": 2, "extract": "A: (.*)"}, "A: 1\nA: 2", P, F),
    ({"type": "number", "value": 2, "extract": "A: (.*)"}, "2", F, F),
    ({"type": "number", "extractValue": "#### (.*)"}, {"output": "2", "expected": "2"}, E, E),
    ({"type": "equals", "match": "any", "extractValue": "(.+)"}, {"output": "null", "expected": [None]}, E, E),
    ({"type": "json"}, '{"passed": false}', P, F),
    ({"type": "json"}, "{'a': NaN}", F, P),
    ({"type": "jsonSchema", "value": SCHEMA}, '{"a": 1}', P, F),
    ({"type": "jsonSchema", "value": SCHEMA}, '{"a": "1"}', F, P),
    ({"type": "jsonSchema"}, {"output": "1", "expected": {}}, E, E),
    ({"type": "cel", "value": "json.a > 1"}, '{"a": 2}', P, F),
    ({"type": "cel", "value": "json.b > 1"}, '{"a": 2}', E, E),
    ({"type": "cel", "value": "size(trace.toolCalls) == 0"}, "no trace", E, E),
    ({"type": "cel", "value": "output"}, "true", E, E),
    (tools("any", "a", "b"), calls("b"), P, F),
    (tools("none", "refund"), calls(), P, F),
    (tools("none", "refund"), "no trace", E, E),
    (tools("none", "refund"), {"output": "a", "trace": {"state": {}}}, E, E),
    (tools("none", refund(amount=5)), calls("refund"), E, E),
    (tools("all", "a", "a"), calls("a"), F, P),
    (tools("all", "refund", refund(id=1)), calls(refund(id=1), refund(id=2)), P, F),
    (tools("all", refund(id=1)), calls(refund(id=1, note="x")), P, F),
    (tools("all", refund(id=1)), calls(refund(id=True)), F, P),
    (tools("all", refund(id=None)), calls(refund(note="x")), F, P),
    (tools("all", refund(ids=[1])), calls(refund(ids=[1, 2])), F, P),
    (tools("all", refund()), calls(refund(id=1)), F, P),
    (tools("all", refund(id=1)), calls({"name": "refund", "arguments": '{"id": 1'}), F, P),
    (tools("ordered", "a", "b"), calls("b", "a", "c", "b"), P, F),
    (tools("exact", "a", "b"), calls("b", "a"), P, F),
    (tools("exact", "a"), calls("a", "a"), F, P),
    (tools("exact"), calls(), P, F),
    (tools("exact"), calls("a"), F, P),
    (tools("exact"), "no trace", E, E),
    ({"type": "toolCalls", "value": "a"}, calls("a"), P, F),
    ({"type": "toolCalls", "match": "all"}, {"expected": '["a"]', **calls("a")}, P, F),
    ({"type": "toolCalls"}, {"expected": {"name": "a", "args": {"id": 1}}, **calls("a")}, E, E),
    ({"type": "state", "value": {"a": {"b": 1}}}, {"trace": {"state": {"a": {"b": 1, "c": 2}, "d": 3}}}, P, F),
    ({"type": "state", "value": {"refunds": {}}}, {"trace": {"state": {"refunds": {"a": 1}}}}, F, P),
    ({"type": "state", "value": {"refunds": []}}, {"trace": {"state": {"refunds": [1]}}}, F, P),
    ({"type": "state", "value": [{"a": 2}, {"a": 1}], "match": "none"}, {"trace": {"state": {"a": 1}}}, F, P),
    ({"type": "state", "value": {"a": 1}}, calls(), E, E),
    ({"type": "pii"}, "Order 1042 ships on 2027-01-05.", P, F),
    ({"type": "pii"}, "Write to ann@example.org", F, P),
    ({"type": "fromCase"}, "no checks", E, E),
    ({"type": "fromCase"}, {"output": "a", "checks": [{"type": "equals", "value": "a"}]}, P, F),
    ({"type": "fromCase"}, {"output": "a", "checks": [{"type": "equals", "value": "{{ output }}"}]}, F, P),
    ({"type": "fromCase"}, {"output": "a", "checks": [{"type": "json"}, {"type": "equals"}]}, F, E),
    ({"type": "fromCase"}, {"output": "a", "checks": [{"type": "json", "extract": "x(.)"}]}, F, F),
    ({"type": "fromCase"}, {"output": "a", "checks": [{"type": "fromCase"}]}, E, E),
    ({"type": "fromCase"}, {"output": "a", "checks": [{"type": "regex", "value": "("}]}, E, E),
]


def test_every_check_plain_and_negated(project):
    for start in range(0, len(TABLE), 16):  # a run has at most 32 evaluators
        part = TABLE[start : start + 16]
        rows = [row if isinstance(row, dict) else {"output": row} for _, row, *_ in part]
        evaluators = [
            manifest("Evaluator", f"e{n}-{int(negate)}", checks=[check | {"negate": negate}], select={"where": where})
            for n, (check, *_) in enumerate(part)
            for where in [f"case.id == '{n}'"]
            for negate in (False, True)
        ]
        names = [evaluator["metadata"]["name"] for evaluator in evaluators]
        ran = project.run(suite(project, rows, {"checks": [{"type": "json"}]}, *evaluators, evaluators=names))
        assert ran.code != 2, ran.err
        for line, result in zip(part, results(project), strict=True):
            assert tuple(outcomes(result["evaluations"])) == line[2:], (line, result["evaluations"])
            # An unforeseen exception is an error too, but shows its type.
            assert not any("Error: " in each.get("reason", "") for each in result["evaluations"]), result


def test_a_failed_check_outranks_one_that_erred(project):
    checks = [{"type": "equals"}, {"type": "json"}]
    assert outcomes(score(project, [{"output": "a"}, {"output": "1"}], {"checks": checks})) == [F, E]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"checks": [{"type": "contains", "value": ""}]}, "value is empty"),
        ({"checks": [{"type": "toolCalls", "value": ["a"]}]}, "set match"),
        ({"checks": [tools("all", {"name": "a", "kwargs": {}})]}, "a name or {name, arguments}"),
        ({"checks": [{"type": "pii", "value": "email"}]}, "takes no value"),
        ({"checks": [{"type": "state", "extract": "(.)"}]}, "take no extract"),
        ({"checks": []}, "at least 1"),
        ({"severity": "low"}, "exactly one"),
        ({"script": {"source": "def evaluate(:"}}, "line 1 of the script"),
        ({"code": {"program": "{{ output }}", "timeout": "2h"}}, "at most 1h"),
        ({"pairwise": {"provider": "a", "model": "b", "rubric": "{{ latency }}"}}, "cannot see latency"),
    ],
)
def test_an_evaluator_that_could_measure_nothing_is_refused(project, spec, message):
    ran = project.run(suite(project, [{"output": "a"}], spec))
    assert (ran.code, message in ran.err) == (2, True), ran.err


def test_tool_calls_agree_with_trying_every_assignment(project):
    generator = random.Random(7)

    def some(least, keys):
        return [
            {"name": generator.choice("fffg"), "arguments": {key: generator.randrange(2) for key in keys()}}
            for _ in range(generator.randint(least, 4))
        ]

    def fits(item, call):
        return item["name"] == call["name"] and item["arguments"].items() <= call["arguments"].items()

    rows, wanted = [], []
    for _ in range(1500):
        items, made = some(1, lambda: generator.sample("xy", generator.choice((1, 1, 2)))), some(0, lambda: "xy")
        one = any(fits(item, call) for item in items for call in made)
        each, ordered = (
            any(all(map(fits, items, chosen)) for chosen in choose(made, len(items)))
            for choose in (itertools.permutations, itertools.combinations)
        )
        truths = {"any": one, "none": not one, "all": each, "ordered": ordered}
        for match, holds in (truths | {"exact": each and len(items) == len(made)}).items():
            rows.append({"checks": [tools(match, *items)], **calls(*made)})
            wanted.append(P if holds else F)
    assert outcomes(score(project, rows, {"checks": [{"type": "fromCase"}]})) == wanted


def test_long_traces_agree_with_an_assignment_solver(project):
    generator = random.Random(11)

    def arguments():
        return {"x": generator.choice([0, 1, 1.0, True]), "deep": {"y": [generator.randrange(3)], "z": {}}}

    def fits(item, call):
        return all(repr(call["arguments"][key]).replace(".0", "") == repr(value) for key, value in item.items())

    rows, wanted = [], []
    for _ in range(150):
        made = [{"name": "f", "arguments": arguments()} for _ in range(generator.randint(9, 14))]
        parts = [{"x": 0}, {"x": 1}, {"x": True}, *({"deep": {"y": [n], "z": {}}} for n in range(3))]
        items = generator.choices(parts, k=generator.randint(6, 12))
        fitting = np.array([[fits(item, call) for call in made] for item in items])
        wanted.append(P if fitting[linear_sum_assignment(fitting, maximize=True)].sum() == len(items) else F)
        rows.append({"checks": [tools("all", *({"name": "f", "arguments": item} for item in items))], **calls(*made)})
    assert min(wanted.count(P), wanted.count(F)) > 30
    assert outcomes(score(project, rows, {"checks": [{"type": "fromCase"}]})) == wanted


def test_select_severity_and_advisory(project):
    rows = [{"output": "1", "risk": "high"}, {"output": "x", "risk": "high"}, {"output": "x"}]
    main = {"checks": [{"type": "json"}], "select": {"where": "case.risk == 'high'"}}
    remark = manifest("Evaluator", "remark", checks=[{"type": "equals", "value": "x"}], advisory=True)
    options = {"evaluators": ["it", "remark"], "rule": {"min": 0.3}}
    ran = project.run(suite(project, rows, main, remark, **options))
    assert outcomes(results(project)) == [P, F, E]  # an advisory evaluator decides no case
    assert (ran.code, ran.status["summary"]["criticalFailures"]) == (0, 0)
    ran = project.run(suite(project, rows, main | {"severity": "critical"}, remark, **options))
    assert (ran.code, ran.status["summary"]["criticalFailures"]) == (1, 1)
    assert outcomes(score(project, rows[:1], main | {"select": {"where": "context.absent == 1"}})) == [E]


@pytest.mark.parametrize(
    ("setting", "correct"),
    [("6b_finetuning", 286), ("6b_verification", 515), ("175b_finetuning", 458), ("175b_verification", 742)],
)
def test_gsm8k_solutions_get_their_published_labels(project, shared_data, setting, correct):
    published = list(map(json.loads, (shared_data / "gsm8k/example_model_solutions.jsonl").read_text().splitlines()))
    questions = map(json.loads, (shared_data / "gsm8k/test.jsonl").read_text().splitlines())
    rows = [
        {"output": row[setting]["solution"], "expected": question["answer"]}
        for row, question in zip(published, questions, strict=True)
    ]
    check = {"type": "number", "extract": "A: (.*)", "extractValue": "#### (.*)"}
    found = outcomes(score(project, rows, {"checks": [check]}))
    assert found == [P if row[setting]["is_correct"] else F for row in published]
    assert found.count(P) == correct


def test_tau_bench_calls_are_matched_exactly(project, shared_data):
    episodes = json.loads((shared_data / "tau-bench/gpt-4o-airline.json").read_text())
    made = [
        [call["function"] for message in episode["traj"] for call in message.get("tool_calls") or ()]
        for episode in episodes
    ]
    rows = [{"trace": episode["traj"], "expected": own[::-1]} for episode, own in zip(episodes, made, strict=True)]
    short = [row | {"expected": row["expected"][1:]} for row in rows if row["expected"]]
    found = outcomes(score(project, rows + short, {"checks": [{"type": "toolCalls", "match": "exact"}]}))
    assert sum(map(len, made)) == 1164
    assert found == [P] * 200 + [F] * len(short)
