"""Whatever a run holds, it has a report."""

import json
import random
import re

from tests.reports.runs import named, row, run_in

METRICS = ["passRate", "pass@2", "pass^2", "pass^9", "score", "failures", "criticalFailures", "cost", "costPerPass"]


def test_every_interval_holds_the_figure_that_its_rule_tested(project):
    chance, checked = random.Random(3), 0

    def rows():
        return [
            row(f"c{n}", chance.choice(["yes"] * 9 + ["no"] * 3 + [None]), trial=trial, tags=[f"t{n % 3}"], trace={})
            | {"usage": {"cost": chance.random()}, "risk": "critical" if n % 7 == 0 else "low"}
            for n in range(20)
            for trial in range(2)
        ]

    def rule():
        limits = chance.choice([{"min": 0.5}, {"max": 0.9}, {"maxDrop": 0.1}, {"min": 0.2, "maxDrop": 0.3}])
        scopes = [("by", "tags"), ("where", "case.risk == 'low'"), ("evaluator", chance.choice(["check", "absent"]))]
        return {"metric": chance.choice(METRICS), **limits, **dict(chance.sample(scopes, chance.randrange(3)))}

    run_in(project, named("old", rows()))
    for _ in range(6):
        run_in(project, named("new", rows(), rules=[rule() for _ in range(32)], baseline={"run": "old"}))
        for result in json.loads(project.cli("report", "new", "--format", "json").out)["gates"][0]["rules"]:
            if interval := result["interval"]:
                checked += 1
                assert interval["low"] - 1e-9 <= result[interval["of"]] <= interval["high"] + 1e-9, result
    assert checked > 80


def test_traces_of_any_shape_are_replayed(project):
    call = {"id": "1", "function": {"name": "find", "arguments": "{broken"}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "hello"}]},
        {"role": "assistant", "content": None, "tool_calls": [call, None, {"function": 7}]},
        {"role": "tool", "tool_call_id": "1", "content": "[" * 5000},
        {"role": "critic"},
        {"role": "assistant", "content": "done", "tool_calls": "odd"},
    ]
    run_in(project, named("new", [row("a", trace={"messages": messages, "toolCalls": [], "state": 0})]))
    html = project.cli("report", "new", "--format", "html").out
    ((card, _),) = json.loads(re.search(r'id="data">(.*?)</script>', html)[1])["results"]
    steps = card["now"]["steps"]
    assert [kind for kind, *_ in steps] == ["user", "call", "result", "other", "assistant", "state"]
    assert steps[1:3] == [["call", "find", "{broken"], ["result", "find", "[" * 5000]]
