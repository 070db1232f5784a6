"""A result as the flat record that users read."""

import json
from typing import Any

import msgspec

from evalops.api.records import Answer, Result

_encode = msgspec.json.Encoder().encode
_NO_ANSWER = Answer(None)


def result_row(result: Result) -> dict[str, Any]:
    case, answer = result.case, result.answer or _NO_ANSWER
    always = {
        "caseId": case.id,
        "trial": result.trial,
        "outcome": result.outcome,
        "input": case.input,
        "expected": case.expected,
        "output": answer.output,
        "evaluations": result.evaluations,
        "dataset": result.dataset,
        "risk": case.risk,
    }
    if_any = {
        "error": result.error,
        "scenario": case.scenario,
        "tags": case.tags or None,
        "context": case.context or None,
        "turns": case.turns or None,
        "metadata": case.metadata or None,
        "latency": answer.latency,
        "usage": answer.usage,
        "trace": answer.trace,
    }
    return always | {field: value for field, value in if_any.items() if value is not None}


def result_line(result: Result, terminal: bool = False) -> bytes:
    line = _encode(result_row(result))
    if terminal:  # JSON lets some characters through that a terminal acts on
        line = "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in line.decode()).encode()
    return line + b"\n"
