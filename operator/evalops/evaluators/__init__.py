"""Ways to judge an answer: one module for each kind, behind one interface."""

from importlib import import_module
from typing import Protocol

from evalops.api.evaluator import EvaluatorSpec
from evalops.api.records import Evaluation
from evalops.api.scope import CaseScope
from evalops.facilities import Facilities


class Evaluator(Protocol):
    async def evaluate(self, scope: CaseScope, /) -> Evaluation:
        """Raises MeasurementError if this answer cannot be judged, and FatalRunError if none can."""


async def open_evaluator(spec: EvaluatorSpec, facilities: Facilities) -> Evaluator:
    """The module that is named after the spec's field has an `open_evaluator(spec, facilities)`."""
    module = import_module(f"{__name__}.{spec.kind}")
    evaluator: Evaluator = await module.open_evaluator(getattr(spec, spec.kind), facilities)
    if spec.review:
        from evalops.evaluators.human import Referring

        return Referring(evaluator, spec.review)
    return evaluator
