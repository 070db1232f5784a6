"""The `code` evaluator: a program made from the output must run to its end."""

from evalops.api.fields import ANSWER_NAMES, seconds
from evalops.api.methods import Code
from evalops.api.records import Evaluation
from evalops.api.scope import CaseScope
from evalops.errors import MeasurementError
from evalops.evaluators.sandboxes import open_sandbox
from evalops.expressions.templates import compile_text
from evalops.facilities import Facilities
from evalops.sandbox.client import Sandbox, SandboxError


class Program:
    def __init__(self, spec: Code, sandbox: Sandbox) -> None:
        self._render = compile_text(spec.program, ANSWER_NAMES)
        self._timeout = seconds(spec.timeout)
        self._sandbox = sandbox

    async def evaluate(self, scope: CaseScope) -> Evaluation:
        if not (program := self._render(scope)).strip():
            return Evaluation("failed", score=0.0, reason="the program is empty")
        try:
            outcome = await self._sandbox.run_program(program, self._timeout)
        except SandboxError as error:
            raise MeasurementError(f"sandbox fault: {error}") from None
        if outcome.finished:
            return Evaluation("passed", score=1.0)
        return Evaluation("failed", score=0.0, reason=outcome.reason, labels=[outcome.status])


async def open_evaluator(spec: Code, facilities: Facilities) -> Program:
    return Program(spec, await open_sandbox(spec.image, facilities))
