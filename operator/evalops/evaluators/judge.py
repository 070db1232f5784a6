"""The `judge` evaluator: a model's verdict on one answer."""

from evalops.api.judge import Judge
from evalops.api.records import Evaluation
from evalops.api.scope import CaseScope
from evalops.evaluators.judging.asking import Asker
from evalops.evaluators.judging.prompt import VERDICT, Rubric, question_of
from evalops.evaluators.judging.reply import PASSED
from evalops.facilities import Facilities


class Judging:
    def __init__(self, spec: Judge, facilities: Facilities) -> None:
        self._rubric = Rubric(spec.rubric, VERDICT)
        self._asker = Asker(spec, PASSED, facilities)

    async def evaluate(self, scope: CaseScope) -> Evaluation:
        sections = {**question_of(scope, with_replies=True), "answer": scope.output()}
        heard = await self._asker.ask(self._rubric.prompt(scope, sections))
        if (verdict := heard.verdict) is None:
            evidence = {"reply": heard.reply} if heard.reply else None
            return Evaluation("error", reason=heard.fault, labels=heard.labels, evidence=evidence, usage=heard.usage)
        return Evaluation(
            "passed" if verdict.decision else "failed",
            score=float(verdict.decision) if verdict.score is None else verdict.score,
            reason=verdict.reason,
            confidence=verdict.confidence,
            usage=heard.usage,
        )


async def open_evaluator(spec: Judge, facilities: Facilities) -> Judging:
    return Judging(spec, facilities)
