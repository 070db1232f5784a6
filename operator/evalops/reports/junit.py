"""The report as JUnit XML, which is green only for a run that passed every gate."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from html import escape
from typing import IO, NamedTuple

from evalops.analysis.reasons import Reasons
from evalops.api.verdict import Verdict
from evalops.reports.subject import Subject
from evalops.text import printable, shorten

_ELEMENTS = {
    "passed": None,
    "warning": "skipped",
    "blocked": "failure",
    "approvalRequired": "failure",
    "failed": "failure",
    "needsReview": "skipped",
}


class _Test(NamedTuple):
    group: str
    name: str
    element: str | None
    message: str = ""
    output: str = ""
    seconds: float = 0


def _element(outcome: str) -> str | None:
    return _ELEMENTS.get(outcome, "error")


def _gate(run: str, verdict: Verdict) -> Iterator[_Test]:
    group = f"{run}.{verdict.gate}"
    yield from (_Test(group, each.reason, _element(each.outcome), each.message) for each in verdict.objections)
    yield from (_Test(group, rule.name, _element(rule.outcome), rule.message) for rule in verdict.rules)


def _cases(run: Subject) -> Iterator[_Test]:
    reasons, tolerated = Reasons(run.plan), run.standing == "passed"
    for result in run.results():
        group, answer = f"{run.plan.run.name}.{result.dataset}", result.answer
        name = shorten(result.case.id, 256) + (f" (trial {result.trial})" if result.trial else "")
        seconds = (answer and answer.latency) or 0
        if result.outcome == "passed":
            yield _Test(group, name, None, seconds=seconds)
            continue
        output, reason = shorten((answer and answer.output) or "", 2000), reasons.of(result)
        if tolerated:  # a red test would overrule the gate
            yield _Test(group, name, "skipped", f"{result.outcome}, which the gates allow: {reason}", output, seconds)
        else:
            yield _Test(group, name, _element(result.outcome), reason, output, seconds)


def _xml(test: _Test) -> str:
    start = f'<testcase classname="{test.group}" name="{escape(printable(test.name))}" time="{test.seconds:.3f}"'
    if test.element is None:
        return f"{start}/>\n"
    text = escape("\n".join(map(printable, f"{test.message}\n{test.output}".strip().split("\n"))))
    return f'{start}><{test.element} message="{escape(printable(test.message))}">{text}</{test.element}></testcase>\n'


def _counts(found: Counter[str | None]) -> str:
    counted = {"failures": found["failure"], "errors": found["error"], "skipped": found["skipped"]}
    return " ".join(f'{name}="{count}"' for name, count in {"tests": found.total(), **counted}.items())


def _enclose(element: str, name: str, found: Counter[str | None], body: IO[bytes], file: IO[bytes]) -> None:
    file.write(f'<{element} name="{name}" {_counts(found)}>\n'.encode())
    body.seek(0)
    shutil.copyfileobj(body, file)
    file.write(f"</{element}>\n".encode())


def _suite(name: str, tests: Iterable[_Test], file: IO[bytes]) -> Counter[str | None]:
    found: Counter[str | None] = Counter()
    with tempfile.TemporaryFile() as body:  # the counts come first, and are known last
        for test in tests:
            found[test.element] += 1
            body.write(_xml(test).encode())
        _enclose("testsuite", name, found, body, file)
    return found


def write_junit(run: Subject, file: IO[bytes]) -> None:
    name = run.plan.run.name
    with tempfile.TemporaryFile() as body:
        found = _suite("verdict", [_Test(name, "may be promoted", _element(run.outcome), run.explanation)], body)
        for verdict in run.verdicts:
            found += _suite(f"gate {verdict.gate}", _gate(name, verdict), body)
        found += _suite("cases", _cases(run), body)
        file.write(b'<?xml version="1.0" encoding="UTF-8"?>\n')
        _enclose("testsuites", name, found, body, file)
