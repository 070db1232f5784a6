"""The `retrieval` evaluator: a ranking against relevance grades, as trec_eval defines the measures."""

import heapq
import math
from collections.abc import Iterable
from typing import Any

from evalops.api.methods import Retrieval
from evalops.api.records import Evaluation
from evalops.api.scope import CaseScope
from evalops.errors import MeasurementError
from evalops.evaluators.checks.structure import structured
from evalops.evaluators.traces import reported
from evalops.facilities import Facilities
from evalops.text import quote

_TOLERANCE = 1e-9


def _id(document: Any) -> str:
    name = document.get("id") if isinstance(document, dict) else document
    if type(name) not in (str, int) or name == "":
        raise ValueError(f"a document is an id, or an object with an id, not {quote(document)}")
    return str(name)


def _grades(expected: Any) -> dict[str, float]:
    expected = structured(expected)
    if expected in (None, "", [], {}):
        raise ValueError(
            "it names no document; list the relevant ids, or leave the case out with the evaluator's select"
        )
    if isinstance(expected, dict):
        for name, grade in expected.items():
            if type(grade) not in (int, float) or not abs(grade) < 1e9:
                raise ValueError(f"the grade of {quote(name)} must be a number, not {quote(grade)}")
        return expected
    if isinstance(expected, str) and any(separator in expected for separator in ",;"):
        raise ValueError(f'{quote(expected)} could be one id or several; write it as a list: ["one", "two"]')
    documents = expected if isinstance(expected, list) else [expected]
    return dict.fromkeys(map(_id, documents), 1)


def _discounted(gains: Iterable[tuple[int, float]]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in gains)


def measure(ranking: Iterable[str], grades: dict[str, float], k: int) -> dict[str, float]:
    """A document that comes again keeps its place and earns nothing, so repeating one lifts no measure."""
    unfound = {name: grade for name, grade in grades.items() if grade > 0}
    relevant, ideal = len(unfound), _discounted(enumerate(heapq.nlargest(k, unfound.values()), 1))
    hits = [(rank, unfound.pop(name)) for rank, name in enumerate(ranking, 1) if name in unfound]
    if not hits:
        return dict.fromkeys(("recall", "precision", "ndcg", "mrr", "map"), 0.0)
    top = [hit for hit in hits if hit[0] <= k]
    return {
        "recall": len(top) / relevant,
        "precision": len(top) / k,
        "ndcg": min(1.0, _discounted(top) / ideal),
        "mrr": 1 / hits[0][0],
        "map": sum(found / rank for found, (rank, _) in enumerate(hits, 1)) / relevant,
    }


class Ranking:
    def __init__(self, spec: Retrieval) -> None:
        self._spec = spec

    async def evaluate(self, scope: CaseScope) -> Evaluation:
        spec, retrieved = self._spec, reported(scope, "retrieved")
        try:
            grades = _grades(scope.case.expected)
        except ValueError as error:
            raise MeasurementError(f"expected: {error}") from None
        try:
            metrics = measure(map(_id, retrieved), grades, spec.k)
        except ValueError as error:
            raise MeasurementError(f"trace.retrieved: {error}") from None
        score = metrics[spec.metric]
        if score >= spec.min - _TOLERANCE:
            return Evaluation("passed", score=score, metrics=metrics)
        name = spec.metric if spec.metric in ("mrr", "map") else f"{spec.metric} at {spec.k}"
        return Evaluation("failed", score=score, metrics=metrics, reason=f"{name} is {score:.4g}, below {spec.min:g}")


async def open_evaluator(spec: Retrieval, _: Facilities) -> Ranking:
    return Ranking(spec)
