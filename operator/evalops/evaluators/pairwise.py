"""The `pairwise` evaluator: a model's choice between this output and the baseline's, asked in both orders."""

from typing import Any

from evalops.api.judge import Pairwise
from evalops.api.records import Answer, Evaluation
from evalops.api.scope import CaseScope
from evalops.errors import MeasurementError
from evalops.evaluators.bounds import storable
from evalops.evaluators.judging.asking import Asker, Heard
from evalops.evaluators.judging.prompt import CHOICE, Prompt, Rubric, question_of
from evalops.evaluators.judging.reply import WINNER
from evalops.facilities import Facilities
from evalops.providers.usage import total_usage
from evalops.targets.reasoning import split_reasoning

_ORDERS = (("output", "baseline"), ("baseline", "output"))
_SCORES = {"output": 1.0, "tie": 0.5, "baseline": 0.0}


def _note(order: tuple[str, str], heard: Heard) -> dict[str, Any]:
    """An order as the evidence keeps it, which is also what a calibration reads."""
    if heard.verdict is None:
        return {"first": order[0], "winner": None, "reason": heard.fault, "reply": heard.reply}
    winner = {"A": order[0], "B": order[1], "tie": "tie"}[heard.verdict.decision]
    # Cut here, since evidence that is too large loses its shape.
    reason = storable(heard.verdict.reason or "", 800)
    return {"first": order[0], "winner": winner, "reason": reason}


class Comparing:
    def __init__(self, spec: Pairwise, facilities: Facilities) -> None:
        self._rubric = Rubric(spec.rubric, CHOICE)
        self._asker = Asker(spec, WINNER, facilities)

    def _prompt(self, scope: CaseScope, first: str, second: str) -> Prompt:
        """The rubric's `output` is the first answer, so that nothing shows which one is the candidate."""
        sections = {**question_of(scope, with_replies=False), "answer-A": first, "answer-B": second}
        return self._rubric.prompt(CaseScope(scope.case, scope.dataset, scope.purpose, Answer(first)), sections)

    async def evaluate(self, scope: CaseScope) -> Evaluation:
        if (baseline := scope.case.baseline_output) is None:
            raise MeasurementError("there is no baseline answer to this case; set spec.baseline to a run that has one")
        texts = {"output": scope.output(), "baseline": split_reasoning(baseline)[0]}
        prompts = [self._prompt(scope, texts[first], texts[second]) for first, second in _ORDERS]
        replies = [await self._asker.ask(prompt) for prompt in prompts]  # in turn, to stay within `concurrency`
        orders = list(map(_note, _ORDERS, replies))
        paid = [heard.usage for heard in replies if heard.usage]
        evaluation = Evaluation("error", evidence={"orders": orders}, usage=total_usage(paid) if paid else None)
        if faults := [heard for heard in replies if heard.verdict is None]:
            # An outage comes first: a pair that it touched says nothing about the judge.
            fault = min(faults, key=lambda heard: heard.reply is not None)
            evaluation.reason, evaluation.labels = fault.fault, fault.labels
            return evaluation
        consistent = orders[0]["winner"] == orders[1]["winner"]
        winner = orders[0]["winner"] if consistent else "tie"
        evaluation.outcome = "failed" if winner == "baseline" else "passed"
        evaluation.score = _SCORES[winner]
        evaluation.reason = (
            f"{'a tie' if winner == 'tie' else f'the {winner} won'} in both orders; as A: {orders[0]['reason']}"
            if consistent
            else "a tie, since the verdict changed with the order"
        )
        evaluation.metrics = {
            "win": float(winner == "output"),
            "tie": float(winner == "tie"),
            "loss": float(winner == "baseline"),
            "positionConsistency": float(consistent),
        }
        confidences = [heard.verdict.confidence for heard in replies if heard.verdict and consistent]
        evaluation.confidence = min((each for each in confidences if each is not None), default=None)
        return evaluation


async def open_evaluator(spec: Pairwise, facilities: Facilities) -> Comparing:
    return Comparing(spec, facilities)
