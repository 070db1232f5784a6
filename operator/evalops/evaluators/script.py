"""The `script` evaluator: the user's `evaluate(case, result)`. A script that breaks has measured nothing."""

from typing import Annotated, Any

import msgspec

from evalops.api.fields import seconds
from evalops.api.methods import Script
from evalops.api.records import Evaluation
from evalops.api.scope import CaseScope
from evalops.errors import MeasurementError
from evalops.evaluators.sandboxes import open_sandbox
from evalops.facilities import Facilities
from evalops.sandbox.client import Sandbox, SandboxError
from evalops.text import quote

_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_NO_CASE = {"input": None, "expected": None}
_NO_RESULT: dict[str, Any] = {"trace": None, "usage": None, "latency": None, "turns": []}


class _Returned(msgspec.Struct, forbid_unknown_fields=True):
    passed: bool
    score: _Share | None = None
    reason: str | None = None
    metrics: dict[str, float | bool] | None = None
    labels: list[str] | None = None
    confidence: _Share | None = None
    evidence: Any = None


def _evaluation(value: Any) -> Evaluation:
    try:
        returned = _Returned(value) if isinstance(value, bool) else msgspec.convert(value, _Returned)
    except msgspec.ValidationError as error:
        wanted = "a bool or {passed, score, reason, metrics, labels}"
        raise MeasurementError(f"the script must return {wanted}, not {quote(value)}: {error}") from None
    return Evaluation(
        "passed" if returned.passed else "failed",
        score=float(returned.passed) if returned.score is None else returned.score,
        reason=returned.reason,
        metrics={name: float(number) for name, number in (returned.metrics or {}).items()},
        labels=returned.labels or [],
        confidence=returned.confidence,
        evidence=returned.evidence,
    )


class Function:
    def __init__(self, spec: Script, sandbox: Sandbox) -> None:
        self._source = spec.source
        self._timeout = seconds(spec.timeout)
        self._sandbox = sandbox

    async def evaluate(self, scope: CaseScope) -> Evaluation:
        case, result = _NO_CASE | scope["case"], _NO_RESULT | msgspec.to_builtins(scope.answer)
        try:
            outcome = await self._sandbox.call_script(self._source, case, result, self._timeout)
        except SandboxError as error:
            raise MeasurementError(f"sandbox fault: {error}") from None
        if not outcome.finished:
            raise MeasurementError(f"the script did not finish: {outcome.reason}")
        return _evaluation(outcome.value)


async def open_evaluator(spec: Script, facilities: Facilities) -> Function:
    return Function(spec, await open_sandbox(spec.image, facilities))
