"""A result as the page shows it. Every value is already text, so a browser rounds no number and parses nothing."""

from itertools import islice
from typing import Any

import msgspec

from evalops.analysis.reasons import Reasons
from evalops.api.plan import Plan
from evalops.api.records import OUTCOME_RANK, Answer, Evaluation, Result
from evalops.api.scope import CaseScope
from evalops.reports.replay import steps_of
from evalops.reports.survey import Survey
from evalops.text import as_text, shorten

Card = dict[str, Any]

TEXT_LIMIT, CARD_LIMIT, STEP_LIMIT = 20_000, 200_000, 1000
_LEAST, _ONE_LINE = 200, 90
_NO_ANSWER = Answer(None)


class _Scissors:
    """Keeps a card to a size that a page can show."""

    def __init__(self) -> None:
        self._left = CARD_LIMIT
        self.used = False

    def __call__(self, value: Any) -> str | None:
        if value is None:
            return None
        text = as_text(value)
        if not isinstance(value, str) and _ONE_LINE < len(text) <= TEXT_LIMIT:
            text = msgspec.json.format(text)
        limit = max(_LEAST, min(TEXT_LIMIT, self._left))
        self._left -= min(len(text), limit)
        self.used |= len(text) > limit
        return shorten(text, limit)


def searched_text(result: Result) -> str:
    """What a search looks through: the id, input, expected value, output, reasons, labels and tools' names."""
    case, answer = result.case, result.answer or _NO_ANSWER
    parts = [case.id, case.input, case.expected, answer.output, result.error, *(turn.input for turn in case.turns)]
    for evaluation in result.evaluations:
        parts += (evaluation.reason, *evaluation.labels)
    if answer.trace and answer.trace.tool_calls:
        parts += {call.name for call in answer.trace.tool_calls}
    return "\n".join([as_text(part)[:TEXT_LIMIT] for part in parts if part is not None]).lower()


class Cards:
    def __init__(self, plan: Plan) -> None:
        self._reasons, self._purposes = Reasons(plan), plan.inputs.purposes()

    def line(self, result: Result, survey: Survey) -> Card:
        """For the list of results."""
        case, output = result.case, (result.answer or _NO_ANSWER).output
        asked = case.turns[0].input if case.input is None and case.turns else case.input
        return {
            "seq": result.seq,
            "caseId": shorten(case.id, 256),
            "trial": result.trial,
            "outcome": result.outcome,
            "critical": self._reasons.is_critical_failure(result),
            "change": survey.change(result.seq),
            "asked": "" if asked is None else shorten(as_text(asked), 160),
            "gist": shorten((output or "") if result.outcome == "passed" else self._reasons.of(result), 160),
        }

    def facets(self, result: Result, survey: Survey) -> Card:
        """What a page needs to filter the result by itself."""
        scope = CaseScope(result.case, result.dataset, self._purposes[result.dataset])
        return {
            "groups": [name for name, rows in survey.groups.items() if rows[result.seq]],
            "cluster": int(survey.cluster[result.seq]),
            "slices": {by: list(scope.values_of(by)) for by in survey.fields},
            "words": searched_text(result),
        }


def detail(result: Result) -> Card:
    case, answer, cut = result.case, result.answer or _NO_ANSWER, _Scissors()
    steps = steps_of(case, result.answer)
    failures_first = sorted(result.evaluations, key=lambda each: -OUTCOME_RANK[each.outcome])
    card = {
        "outcome": result.outcome,
        "dataset": result.dataset,
        "trial": result.trial,
        "risk": case.risk,
        "scenario": cut(case.scenario),
        "tags": [cut(tag) for tag in case.tags[:50]],
        "input": cut([turn.input for turn in case.turns] if case.input is None and case.turns else case.input),
        "expected": cut(case.expected),
        "output": cut(answer.output),
        "error": cut(result.error),
        "evaluations": [_evaluation(each, cut) for each in failures_first],
        "context": cut(case.context or None),
        "metadata": cut(case.metadata or None),
        "latency": answer.latency,
        "usage": cut(answer.usage),
        "steps": [[kind, shorten(title), cut(content)] for kind, title, content in islice(steps, STEP_LIMIT)],
    }
    return {**card, "shortened": cut.used or len(case.tags) > 50 or next(steps, None) is not None}


def _evaluation(evaluation: Evaluation, cut: _Scissors) -> Card:
    figures = {"score": evaluation.score, "confidence": evaluation.confidence, **evaluation.metrics}
    notes = [f"{name} {value:.4g}" for name, value in figures.items() if value is not None] + evaluation.labels
    return {
        "evaluator": evaluation.evaluator,
        "outcome": evaluation.outcome,
        "notes": cut(" · ".join(notes)),
        "reason": cut(evaluation.reason),
        "evidence": cut(evaluation.evidence),
    }
