"""Results that did not pass, grouped by their cause."""

import re
from array import array
from typing import Any

from evalops.analysis.reasons import Reasons
from evalops.api.plan import Plan
from evalops.api.records import Result
from evalops.text import shorten

MAX_CLUSTERS = 2000
_OTHER = "other reasons"
# What differs between two cases that failed in one way: quoted text, JSON and numbers.
_PARTICULARS = re.compile(
    r"""(?<!\w)'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?|\{.*\}|\[.*\]|[{\[].*|(?<![\w-])-?\d(?:[\d,.]*\d)?""", re.DOTALL
)


class Clusters:
    """A cause is the evaluator's labels or, if it gave none, the first clause of its reason without particulars."""

    def __init__(self, plan: Plan) -> None:
        self._reasons = Reasons(plan)
        self._codes: dict[tuple[str, str], int] = {}
        self._found: list[dict[str, Any]] = []
        self.of_row = array("H", [0]) * plan.results  # zero for a pass

    def add(self, result: Result) -> None:
        if result.outcome == "passed":
            return
        reason = self._reasons.of(result)
        key = result.outcome, _cause(result, reason)
        if key not in self._codes and len(self._codes) >= MAX_CLUSTERS:
            key = result.outcome, _OTHER
        if (code := self._codes.get(key)) is None:
            code = self._codes[key] = len(self._codes) + 1
            example = {"caseId": shorten(result.case.id, 120), "reason": shorten(reason, 300)}
            counts = {"results": 0, "critical": 0}
            self._found.append({"id": code, "outcome": key[0], "cause": key[1], **counts, "example": example})
        self._found[code - 1]["results"] += 1
        self._found[code - 1]["critical"] += self._reasons.is_critical_failure(result)
        self.of_row[result.seq] = code

    def worst_first(self) -> list[dict[str, Any]]:
        return sorted(self._found, key=lambda each: (not each["critical"], -each["results"], each["cause"]))


def _cause(result: Result, reason: str) -> str:
    for each in result.evaluations:
        if each.labels and each.outcome == result.outcome and reason.startswith(f"{each.evaluator}: "):
            return shorten(f"{each.evaluator}: {', '.join(sorted(each.labels))}", 160)
    return shorten(_PARTICULARS.sub("…", reason).partition("; ")[0], 160)
