"""Guesses how to read and score a file that has no Dataset yet."""

import re
from typing import Any

from evalops.api.records import Case
from evalops.datasets.mapping import fold

# Usual names, the likeliest first. A field's own name and its aliases need no mapping.
_USUAL = {
    "input": (
        "question",
        "prompt",
        "query",
        "user input",
        "instruction",
        "problem",
        "messages",
        "text",
        "问题",
        "输入",
    ),
    "expected": (
        *("expected output", "expected answer", "ground truth", "reference", "best answer", "correct answer"),
        *("gold", "answer", "label", "标准答案", "参考答案", "答案"),
    ),
    "output": ("actual output", "model output", "response", "completion", "prediction", "模型回答", "输出"),
    "scenario": ("category", "场景"),
}
_OWN = {"input": ("input", "turns"), "expected": ("expected", "ideal", "target")}
HEADER_NAMES = frozenset(map(fold, ("input", "turns", "output", *_USUAL["input"])))
_NUMBER = r"-?\d[\d,]*(?:\.\d+)?"


def guess_fields(row: dict[str, Any], given: dict[str, str]) -> dict[str, str]:
    free = {fold(column): column for column, value in row.items() if value is not None and column not in given.values()}
    fields = dict(given)
    for field, usual in _USUAL.items():
        found = [free[fold(name)] for name in usual if fold(name) in free]
        if found and field not in given and free.keys().isdisjoint(_OWN.get(field, (field,))):
            fields[field] = found[0]
    return fields


def guess_checks(cases: list[Case]) -> tuple[list[dict[str, Any]], str]:
    """Checks that suit these cases, and what they ask. There are none if the cases do not say what is right."""
    answers = [case.expected for case in cases if case.expected is not None]
    guesses = [_comparison(answers)] if answers else []
    if any(case.checks for case in cases):
        guesses.insert(0, ({"type": "fromCase"}, "Each case's own checks must hold."))
    return [check for check, _ in guesses], " ".join(meaning for _, meaning in guesses)


def _comparison(answers: list[Any]) -> tuple[dict[str, Any], str]:
    """It errs on the strict side."""
    last_number = {"type": "number", "extract": f"({_NUMBER})"}
    if all(re.fullmatch(r"(?!0\d)" + _NUMBER, str(answer)) for answer in answers):
        return last_number, "The answer's last number must be the expected one."
    if all(re.search(rf"#### {_NUMBER}\Z", str(answer)) for answer in answers):
        return last_number | {"extractValue": "#### (.*)"}, "The answer's last number must be the one after ####."
    match = {"match": "any"} if any(isinstance(answer, list) for answer in answers) else {}
    return {"type": "equals", "ignoreCase": True, **match}, "The answer must be the expected text, in any letter case."
