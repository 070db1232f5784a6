"""The `human` evaluator, and a judge that leaves its doubts to people. Both only ask: Reviews give the verdicts."""

from msgspec.structs import replace

from evalops.api.ballots import JUDGE_LABELS
from evalops.api.fields import ANSWER_NAMES
from evalops.api.methods import Human, Referral
from evalops.api.records import Evaluation
from evalops.api.scope import CaseScope
from evalops.evaluators import Evaluator
from evalops.evaluators.bounds import MAX_REASON, storable
from evalops.expressions.templates import compile_text
from evalops.facilities import Facilities


class Asking:
    def __init__(self, spec: Human) -> None:
        self._rubric = compile_text(spec.rubric, ANSWER_NAMES)

    async def evaluate(self, scope: CaseScope) -> Evaluation:
        self._rubric(scope)  # one that fails on this case is an error now, and not a reviewer's puzzle
        return Evaluation("needsReview", reason="waits for review")


class Referring:
    def __init__(self, judge: Evaluator, spec: Referral) -> None:
        self._judge, self._least = judge, spec.below_confidence

    async def evaluate(self, scope: CaseScope) -> Evaluation:
        given = await self._judge.evaluate(scope)
        if given.outcome == "error" or (given.confidence is not None and given.confidence >= self._least):
            return given
        said = storable(given.reason or "", MAX_REASON)
        return replace(
            given,
            outcome="needsReview",
            score=None,
            reason="waits for review, since the judge is unsure",
            labels=[JUDGE_LABELS[given.outcome == "passed"]],
            evidence={"judge": {"outcome": given.outcome, "score": given.score, "reason": said}},
        )


async def open_evaluator(spec: Human, _: Facilities) -> Asking:
    return Asking(spec)
