"""Faults in an Evaluator that its schema cannot see, found before any case is run."""

from evalops.api.evaluator import EvaluatorSpec
from evalops.api.problems import Problem
from evalops.errors import MeasurementError
from evalops.evaluators.checks.check import CompiledCheck


def vet_evaluator(spec: EvaluatorSpec) -> list[Problem]:
    problems = []
    for index, check in enumerate(spec.checks or ()):
        try:
            CompiledCheck(check)
        except MeasurementError as error:
            problems.append(Problem(("spec", "checks", index, "value"), str(error)))
    return problems
