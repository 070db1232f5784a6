"""One person's work on one run: the answers that wait for them, and the handing in of their labels."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple, Protocol
from uuid import uuid4

from evalops.api.base import Metadata, timestamp
from evalops.api.fields import ANSWER_NAMES
from evalops.api.methods import Panel
from evalops.api.plan import Plan
from evalops.api.records import Result
from evalops.api.review import MAX_REASON, Label, Review, ReviewSpec
from evalops.api.scope import CaseScope
from evalops.datasets.holdouts import WITHHELD
from evalops.errors import InputError
from evalops.evaluators.turns import at_end
from evalops.expressions.templates import compile_text
from evalops.reviews.sitting import Sitting
from evalops.store.evidence import RunEvidence
from evalops.text import quote

_LABELS_A_REVIEW = 100  # with the longest reasons, in any script, well within what etcd takes


class Mark(NamedTuple):
    passed: bool
    reason: str = ""


class Clerk(Protocol):
    """Takes one person's Reviews to where they are counted. Methods block."""

    @property
    def reviewer(self) -> str: ...

    def groups_for(self, panel: Panel) -> list[str] | None:
        """Those of the panel's groups that the reviewer is in. None if the reviewer is not on the panel."""

    def refresh(self, sitting: Sitting) -> None: ...

    def hand_in(self, sitting: Sitting, specs: list[ReviewSpec], places: Collection[int]) -> None:
        """Returns once none of these questions is open to the reviewer."""


class LocalClerk(NamedTuple):
    """A laptop has no admission: it takes the name on trust, and knows no groups."""

    reviewer: str

    def groups_for(self, _: Panel, /) -> list[str]:
        return []

    def refresh(self, sitting: Sitting) -> None:
        if sitting.close_if_due(time.time()):
            from evalops.lifecycle.conclude import conclude

            conclude(sitting.run.namespace, sitting.plan)

    def hand_in(self, sitting: Sitting, specs: list[ReviewSpec], _: Collection[int], /) -> None:
        for spec in specs:
            metadata = Metadata(name=spec.run, uid=str(uuid4()), creation_timestamp=timestamp())
            sitting.hear(Review(metadata=metadata, spec=spec), verified=False)
        self.refresh(sitting)


def is_withheld(result: Result) -> bool:
    return result.case.input == WITHHELD and result.answer is not None and result.answer.output == WITHHELD


def withheld_advice(plan: Plan) -> str:
    return (
        "the contents of holdout and redTeam cases are withheld from you; to review or export those, ask for the "
        f"ClusterRole evalops-holdout-reader in namespace {plan.run.namespace}"
    )


class Desk:
    def __init__(self, run: RunEvidence, plan: Plan, clerk: Clerk) -> None:
        self.plan, self.clerk = plan, clerk
        self.sitting = Sitting(run, plan)
        self.questions = self.sitting.tally.questions
        self._groups = {name: clerk.groups_for(panel) for name, panel in self.sitting.tally.panels.items()}
        clerk.refresh(self.sitting)

    def obstacle(self) -> str | None:
        """Why nothing here can be labelled by this person."""
        if closing := self.sitting.closing:
            why = "every answer is settled" if closing.ending.phase == "Completed" else closing.ending.message
            return f"the review of {self.plan.run.name} is closed: {why}"
        if all(groups is None for groups in self._groups.values()):
            wanted = {group for panel in self.sitting.tally.panels.values() for group in panel.reviewers.groups}
            return f"{self.clerk.reviewer} is in none of the reviewing groups: {', '.join(sorted(wanted))}"
        return None

    def waiting(self) -> list[int]:
        if self.sitting.closing:
            return []
        is_open, reviewer = self.sitting.tally.is_open_to, self.clerk.reviewer
        asked = (place for place, each in enumerate(self.questions) if self._groups[each.evaluator] is not None)
        return [place for place in asked if is_open(place, reviewer)]

    def answers(self, places: Collection[int]) -> Iterator[tuple[int, Result]]:
        """In the order in which they were stored."""
        wanted = defaultdict(list)
        for place in places:
            wanted[self.questions[place].seq].append(place)
        for result in self.sitting.run.stored(self.plan) if wanted else ():
            yield from ((place, result) for place in wanted.get(result.seq, ()))

    def rubric(self, place: int, result: Result) -> str:
        spec = next(each.spec for each in self.plan.inputs.evaluators if each.name == self.questions[place].evaluator)
        method = spec.human or spec.judge
        assert method
        scope = CaseScope(result.case, result.dataset, self.plan.inputs.purposes()[result.dataset], result.answer)
        return compile_text(method.rubric, ANSWER_NAMES)(at_end(scope))

    def submit(self, marks: Mapping[int, Mark]) -> int:
        """How many of them counted. The others were settled, or labelled by this person before."""
        self.clerk.refresh(self.sitting)
        if obstacle := self.obstacle():
            raise InputError(obstacle)
        places = [place for place in self.waiting() if place in marks]
        labels = defaultdict(list)
        for place in places:
            question, (passed, reason) = self.questions[place], marks[place]
            if len(reason) > MAX_REASON:
                raise InputError(f"shorten the reason for case {quote(question.case_id)} to {MAX_REASON:,} characters")
            case = {"case_id": question.case_id, "dataset": question.dataset, "trial": question.trial}
            labels[question.evaluator].append(Label.model_validate(case | {"passed": passed, "reason": reason or None}))
        specs = [
            ReviewSpec(
                run=self.plan.run.name,
                run_uid=self.plan.run.uid,
                evaluator=evaluator,
                reviewer=self.clerk.reviewer,
                groups=self._groups[evaluator] or [],
                labels=given[start : start + _LABELS_A_REVIEW],
            )
            for evaluator, given in labels.items()
            for start in range(0, len(given), _LABELS_A_REVIEW)
        ]
        self.clerk.hand_in(self.sitting, specs, places)
        return sum(self.clerk.reviewer in self.sitting.tally.voters[place] for place in places)
