"""One trial, from its work item to its result."""

from typing import Self

from evalops.api.records import Answer, Evaluation, Result, Work, case_outcome, unanswered, without_answer
from evalops.api.scope import CaseScope
from evalops.errors import FatalRunError, MeasurementError
from evalops.evaluators import Evaluator, open_evaluator
from evalops.evaluators.bounds import bounded
from evalops.evaluators.turns import at_end, combined, each_turn
from evalops.facilities import Facilities
from evalops.targets import Target, open_target
from evalops.targets.reasoning import set_reasoning_aside
from evalops.text import REDACTED, as_text, shorten

_REDACTED = "the answer held a credential, which was removed before it was judged, so a pass would prove nothing"


def _cause(error: Exception) -> str:
    """Anything unforeseen is an error of that one case: it must neither score nor take the other cases down."""
    return shorten(str(error) if isinstance(error, MeasurementError) else f"{type(error).__name__}: {error}", 1000)


def _told_a_credential(answer: Answer) -> bool:
    """In what it said at any turn, or passed to a tool. A check that looks for the key there could not find it."""
    calls = answer.trace.tool_calls if answer.trace else None
    if REDACTED in (answer.output or "") or (calls and REDACTED in as_text([call.arguments for call in calls])):
        return True
    return bool(answer.turns) and any(map(_told_a_credential, answer.turns))


async def _evaluation(evaluator: Evaluator, scope: CaseScope, by_turn: bool = False) -> Evaluation:
    try:
        if by_turn:
            return bounded(combined([await _evaluation(evaluator, turn) for turn in each_turn(scope)]))
        return bounded(await evaluator.evaluate(scope))
    except FatalRunError:
        raise
    except Exception as error:
        return bounded(Evaluation("error", reason=_cause(error)))


class Examiner:
    def __init__(self, facilities: Facilities, target: Target, evaluators: dict[str, Evaluator]) -> None:
        inputs = facilities.plan.inputs
        self.facilities = facilities
        self.evaluators = evaluators
        self._target = target
        self._purposes = inputs.purposes()
        self._advisory = {evaluator.name for evaluator in inputs.evaluators if evaluator.spec.advisory}
        self._by_turn = {evaluator.name for evaluator in inputs.evaluators if evaluator.spec.each_turn}

    @classmethod
    async def open(cls, facilities: Facilities) -> Self:
        pinned = facilities.plan.inputs.evaluators
        try:
            evaluators = {evaluator.name: await open_evaluator(evaluator.spec, facilities) for evaluator in pinned}
            return cls(facilities, await open_target(facilities), evaluators)
        except MeasurementError as error:
            raise FatalRunError("CannotStart", str(error)) from None

    async def examine(self, seq: int, work: Work) -> Result:
        try:
            answer = set_reasoning_aside(await self._target.answer(work))
            redacted = _told_a_credential(answer)
        except FatalRunError:
            raise
        except Exception as error:
            return unanswered(seq, work, self.evaluators, _cause(error))
        scope = at_end(CaseScope(work.case, work.dataset, self._purposes[work.dataset], answer))
        evaluations, deciding = [], []
        for name, evaluator in self.evaluators.items():
            if name in work.skipped:
                continue
            if name in work.faults:
                evaluation = Evaluation("error", reason=work.faults[name])
            else:
                evaluation = await _evaluation(evaluator, scope, name in self._by_turn and bool(work.case.turns))
            if redacted and evaluation.outcome == "passed":
                evaluation = Evaluation("error", reason=_REDACTED, usage=evaluation.usage)
            evaluation.evaluator = name
            evaluations.append(evaluation)
            if name not in self._advisory:
                deciding.append(evaluation.outcome)
        case = without_answer(work.case)
        return Result(seq, work.dataset, case, case_outcome(deciding), evaluations, work.trial, answer)
