"""The trials that a run consists of."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

from msgspec.structs import replace

from evalops.api.plan import Inputs, PinnedRun
from evalops.api.records import Answer, Work, case_key, without_answer
from evalops.api.run import EvalRunSpec
from evalops.api.scope import CaseScope
from evalops.datasets.holdouts import UNSAID, withholds
from evalops.errors import InputError
from evalops.expressions import ExpressionError
from evalops.planning.selection import Selector
from evalops.store.evidence import Evidence

if TYPE_CHECKING:
    from evalops.planning.answers import EarlierAnswers


class Workload:
    def __init__(self, spec: EvalRunSpec, inputs: Inputs, evidence: Evidence, stack: ExitStack) -> None:
        self._spec, self._inputs, self._evidence, self._stack = spec, inputs, evidence, stack
        self._own_answers = spec.target.recorded is not None and inputs.rescored is None
        if spec.target.recorded and spec.repeats > 1:
            raise InputError("spec.repeats: recorded answers cannot be repeated; give each trial a row with `trial`")
        self._selector = Selector(spec.select, self._approved) if spec.select else None
        self._appliers = {
            evaluator.name: Selector(evaluator.spec.select, self.cases)
            for evaluator in inputs.evaluators
            if evaluator.spec.select
        }
        self._rescored = self._answers_of(inputs.rescored)
        compared = any(evaluator.spec.needs_baseline() for evaluator in inputs.evaluators)
        self._baseline = self._answers_of(inputs.baseline if compared else None)

    def cases(self) -> Iterator[CaseScope]:
        for scope in self._approved():
            try:
                if self._selector is None or self._selector.keeps(scope):
                    yield scope
            except ExpressionError as error:
                cause = UNSAID if withholds(self._evidence, scope.purpose) else error
                raise InputError(f"spec.select.where, on case {scope.case.id} of {scope.dataset}: {cause}") from None

    def work_of(self, scope: CaseScope) -> Iterator[Work]:
        skipped, faults = [], {}
        for name, applier in self._appliers.items():
            try:
                if not applier.keeps(scope):
                    skipped.append(name)
            except ExpressionError as error:
                faults[name] = f"select: {error}"
        rivals = self._baseline.trials(scope.dataset, scope.case) if self._baseline else None
        case = scope.case if self._own_answers else without_answer(scope.case)
        for trial, answer in self._trials(scope).items():
            if rivals is not None:
                rival = rivals.get(trial) or next(filter(None, rivals.values()), None)
                case = replace(case, baseline_output=rival.output if rival else None)
            yield Work(scope.dataset, case, trial, skipped, faults, answer)

    def _answers_of(self, run: PinnedRun | None) -> "EarlierAnswers | None":
        if run is None:
            return None
        from evalops.planning.answers import EarlierAnswers

        return self._stack.enter_context(EarlierAnswers(self._evidence.run(run.uid)))

    def _approved(self) -> Iterator[CaseScope]:
        for dataset in self._inputs.datasets:
            asked: set[int] = set()
            for case in self._evidence.cases(dataset.digest):
                if case.state != "approved":
                    continue
                if case.trial is not None and not self._own_answers:  # its recorded trials are one question
                    if (key := case_key(dataset.name, case.id)) in asked:
                        continue
                    asked.add(key)
                yield CaseScope(case, dataset.name, dataset.purpose)

    def _trials(self, scope: CaseScope) -> dict[int, Answer | None]:
        """Each with the answer that is to be scored again, if there is one."""
        if self._own_answers:
            return {scope.case.trial or 0: None}
        if self._rescored is None:
            return dict.fromkeys(range(self._spec.repeats))
        return self._rescored.trials(scope.dataset, scope.case) or {0: None}
