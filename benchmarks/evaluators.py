"""Each evaluator through `evalops run`, on many cases and on large ones. A judge's server is not counted."""

import json
import random
from collections.abc import Callable
from functools import partial

from benchmarks.growth import Fields, Job, Load, print_growth
from tests.scripted_server import ScriptedServer, chat

WORDS = ["your", "refund", "for", "order", "is", "on", "its", "way,", "café", "1042", "within", "5", "days.", "\n"]
LARGE_CASES = 10
CHECKS: dict[str, Fields] = {
    "equals": {"value": "{{ expected[0] }}", "extract": r"See (\S+)"},
    "contains": {"value": "A: 42"},
    "regex": {"value": r"A: \d+"},
    "number": {"value": 42, "extract": "A: (.*)"},
    "json": {"extract": "A: (.*)"},
    "jsonSchema": {"value": {"type": "integer"}, "extract": "A: (.*)"},
    "cel": {"value": "output.endsWith('42')"},
    "toolCalls": {"value": ["find", {"name": "refund", "arguments": {"order": 1042}}], "match": "all"},
    "state": {"value": {"orders": {"1042": {"status": "refunded"}}}},
    "pii": {},
    "fromCase": {},
}
JUDGE = {"provider": "llm", "model": "judge", "rubric": "It cites {{ expected }}."}


def checks(*fields: Fields) -> Fields:
    return {"checks": list(fields)}


def check(kind: str) -> Fields:
    return checks({"type": kind, **CHECKS[kind]})


def prose(number: int, characters: int = 500) -> str:
    return " ".join(random.Random(number).choices(WORDS, k=characters // 5)) + f" See doc-{number}\nA: 42"


def row(number: int, characters: int = 500) -> Fields:
    trace = {
        "toolCalls": [{"name": name, "arguments": {"order": 1042}} for name in ("find", "check", "refund")],
        "retrieved": [f"doc-{number + n}" for n in range(20)],
        "state": {"orders": {"1042": {"status": "refunded", "amount": number}}},
    }
    own = [{"type": "contains", "value": f"doc-{number}"}]
    return {"output": prose(number, characters), "expected": [f"doc-{number}"], "checks": own, "trace": trace}


def many_cases(evaluator: Fields, cases: int) -> Job:
    return Job(map(row, range(cases)), [evaluator])


def judged(server: ScriptedServer, kind: str, cases: int, characters: int = 500) -> Job:
    """With no calibration, so the gate asks for an approval."""
    server.calls.clear()
    rows = ({**row(n, characters), "baselineOutput": prose(-n, characters)} for n in range(cases))
    return Job(rows, [{kind: JUDGE}], others=[server.provider()], exit_code=4)


def long_text(kilobytes: int) -> Job:
    evaluators = [check(kind) for kind in ("equals", "contains", "regex", "number", "cel", "pii")]
    evaluators.append(
        checks({"type": "equals", "value": list(map(str, range(50))), "match": "none", "ignoreCase": True})
    )
    return Job((row(n, 1000 * kilobytes) for n in range(LARGE_CASES)), evaluators)


def long_json(items: int) -> Job:
    schema = {"type": "array", "items": {"type": "object", "required": ["id"]}}
    evaluators = [
        checks({"type": "json"}, {"type": "jsonSchema", "value": schema}, {"type": "equals", "match": "exact"}),
        checks({"type": "cel", "value": "json.all(item, item.id >= 0)"}),
        checks({"type": "equals", "match": "none"}),
    ]
    listed = [{"id": n, "name": f"item {n}"} for n in range(items)]
    return Job([{"output": json.dumps(listed[::-1]), "expected": listed}] * LARGE_CASES, evaluators)


def long_trace(expected: Callable[[int, Fields], Fields | str], matches: list[str], calls: int) -> Job:
    made = [{"name": "read", "arguments": {"mode": "text", "file": {"path": f"src/{n}.py"}}} for n in range(calls)]
    case = {"output": "Done.", "trace": {"toolCalls": made}, "expected": [expected(*each) for each in enumerate(made)]}
    return Job([case] * LARGE_CASES, [checks({"type": "toolCalls", "match": match}) for match in matches])


def long_ranking(documents: int) -> Job:
    ids = [f"doc-{n}" for n in range(documents)]
    case = {"output": "Found.", "expected": dict.fromkeys(ids[::2], 2), "trace": {"retrieved": ids}}
    return Job([case] * LARGE_CASES, [{"retrieval": {"k": documents}}])


def long_conversation(turns: int) -> Job:
    said = [("user", "assistant"), *((f"Question {n}", prose(n)) for n in range(turns))]
    messages = [{"role": role, "content": text} for pair in said[1:] for role, text in zip(said[0], pair, strict=True)]
    case = {"turns": [{"input": question} for question, _ in said[1:]], "trace": {"messages": messages}}
    return Job([case] * LARGE_CASES, [{**check(kind), "eachTurn": True} for kind in ("contains", "pii")])


def many_evaluators(count: int) -> Job:
    return Job(map(row, range(1000)), [check(list(CHECKS)[n % len(CHECKS)]) for n in range(count)])


def main() -> None:
    script = {"script": {"source": "def evaluate(case, result): return '42' in result.output"}}
    code = {"code": {"program": "assert '42' in {{ output | tojson }}"}}
    in_full = partial(long_trace, lambda _, call: call, ["all", "exact", "ordered"])
    by_name = partial(long_trace, lambda _, call: call["name"], ["all", "ordered", "any"])
    mixed = partial(long_trace, lambda n, call: call["name"] if n % 2 == 0 else call, ["exact"])
    with ScriptedServer() as server:
        server.reply = lambda _: chat('{"reason": "Fine.", "passed": true, "winner": "tie"}')
        many = [
            *(Load(f"`{kind}`", "cases", 1000, partial(many_cases, check(kind))) for kind in CHECKS),
            Load("`retrieval`", "cases", 1000, partial(many_cases, {"retrieval": {"k": 10}})),
            Load("`script`", "cases", 100, partial(many_cases, script)),
            Load("`code`", "cases", 100, partial(many_cases, code)),
            Load("`judge`", "cases", 300, partial(judged, server, "judge")),
            Load("`pairwise`", "cases", 300, partial(judged, server, "pairwise")),
            Load("1,000 cases, many evaluators", "evaluators", 3, many_evaluators),
        ]
        large = [
            Load("Long text, seven checks", "kB", 100, long_text),
            Load("Long text, a judge", "kB", 100, lambda size: judged(server, "judge", LARGE_CASES, 1000 * size)),
            Load("Long JSON, five checks", "items", 500, long_json),
            Load("Tool calls, expected in full", "calls", 200, in_full),
            Load("Tool calls, expected by name", "calls", 200, by_name),
            Load("Tool calls, expected both ways", "calls", 200, mixed),
            Load("A long ranking", "documents", 1000, long_ranking),
            Load("A conversation, `eachTurn`", "turns", 20, long_conversation),
        ]
        print_growth({"Many cases": many, f"{LARGE_CASES} large cases": large})


if __name__ == "__main__":
    main()
