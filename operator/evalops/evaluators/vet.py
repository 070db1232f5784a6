"""Faults in an Evaluator that its schema cannot see, found before any case is run."""

import ast
import warnings

from evalops.api.evaluator import EvaluatorSpec
from evalops.api.problems import Problem
from evalops.errors import MeasurementError
from evalops.evaluators.checks.check import CompiledCheck


def _syntax_fault(source: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source.removeprefix("\ufeff"))
    except SyntaxError as error:
        return f"this is not Python: {error.msg} (line {error.lineno or 1} of the script)"
    except (ValueError, RecursionError, MemoryError):
        return "this is not Python, or is nested too deeply"
    return None if "evaluate" in source else "the script must define `def evaluate(case, result)`"


def vet_evaluator(spec: EvaluatorSpec) -> list[Problem]:
    problems = []
    for index, check in enumerate(spec.checks or ()):
        try:
            CompiledCheck(check)
        except MeasurementError as error:
            problems.append(Problem(("spec", "checks", index, "value"), str(error)))
    # An image may hold a newer Python than ours.
    if spec.script and not spec.script.image and (fault := _syntax_fault(spec.script.source)):
        problems.append(Problem(("spec", "script", "source"), fault))
    return problems
