"""From Reviews to votes, and from votes to settlements. No I/O, and the clock is an argument."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from evalops.api.ballots import JUDGE_LABELS, Ballot, Question, Settlement, Vote
from evalops.api.base import moment, timestamp
from evalops.api.fields import seconds
from evalops.api.methods import Panel
from evalops.api.plan import Ending, Plan
from evalops.api.records import Result
from evalops.api.review import Review
from evalops.lifecycle.conditions import Health
from evalops.text import plural, quote

_LONGEST = 100 * 365 * 86400  # a duration can reach past the calendar's end


def panels_of(plan: Plan) -> dict[str, Panel]:
    return {each.name: each.spec.panel for each in plan.inputs.evaluators if each.spec.panel}


def questions_in(results: Iterable[Result], plan: Plan) -> Iterator[Question]:
    specs = {each.name: each.spec for each in plan.inputs.evaluators}
    for result in results:
        if not (asked := [each.evaluator for each in result.evaluations if each.outcome == "needsReview"]):
            continue
        judges = {}
        for each in (each for each in result.evaluations if specs[each.evaluator].judge):
            if each.outcome in ("passed", "failed"):
                judges[each.evaluator] = each.outcome == "passed"
            elif each.outcome == "needsReview":
                judges[each.evaluator] = JUDGE_LABELS[True] in each.labels
        for name in asked:
            spec = specs[name]
            yield Question(
                seq=result.seq,
                evaluator=name,
                dataset=result.dataset,
                case_id=result.case.id,
                trial=result.trial,
                critical=not spec.advisory and "critical" in (spec.severity, result.case.risk),
                judges={judge: said for judge, said in judges.items() if spec.human or judge == name},
            )


def verdict_of(votes: Sequence[Vote], count: int) -> bool | None:
    """The first `count` votes if they agree, or else the majority with one more; a tie fails. None until then."""
    if len(votes) >= count and len({vote.passed for vote in votes[:count]}) == 1:
        return votes[0].passed
    return 2 * sum(vote.passed for vote in votes[: count + 1]) > count + 1 if len(votes) > count else None


class Tally:
    """The votes so far. With blind ballots it still knows who has voted, and what is settled."""

    def __init__(self, plan: Plan, ending: Ending, questions: Sequence[Question]) -> None:
        self.plan, self.questions, self.panels = plan, questions, panels_of(plan)
        self.opened = moment(ending.at or plan.started_at)
        self.ballots: list[Ballot] = []
        self.votes: list[list[Vote]] = [[] for _ in questions]
        self.voters: list[set[str]] = [set() for _ in questions]
        self.settled: set[int] = set()
        self._places: defaultdict[tuple[str, str, int], list[int]] = defaultdict(list)
        for place, question in enumerate(questions):
            self._places[question.evaluator, question.case_id, question.trial].append(place)

    def add(self, ballot: Ballot) -> None:
        self.ballots.append(ballot)
        self.settled.update(ballot.settled)
        for place, vote in zip(ballot.questions, ballot.votes, strict=False):
            if self._takes(place, ballot.reviewer) and self.verdict(place) is None:
                self.votes[place].append(vote)
        for place in ballot.questions:
            self.voters[place].add(ballot.reviewer)

    def _takes(self, place: int, reviewer: str) -> bool:
        return reviewer not in self.voters[place]

    def count(self, place: int) -> int:
        return self.panels[self.questions[place].evaluator].reviewers.count

    def verdict(self, place: int) -> bool | None:
        return verdict_of(self.votes[place], self.count(place))

    def unsettled(self) -> list[int]:
        return [place for place in range(len(self.questions)) if place not in self.settled]

    def is_open_to(self, place: int, reviewer: str) -> bool:
        return place not in self.settled and self._takes(place, reviewer)

    def is_disputed(self, place: int) -> bool:
        return place not in self.settled and len(self.voters[place]) >= self.count(place)

    def deadline(self, evaluator: str) -> float:
        return self.opened + 1 + min(seconds(self.panels[evaluator].deadline), _LONGEST)  # timestamps drop the fraction

    def next_deadline(self) -> float | None:
        """None once all is settled."""
        return min(map(self.deadline, {self.questions[place].evaluator for place in self.unsettled()}), default=None)

    def progress(self) -> str:
        waiting = self.unsettled()
        disputed = sum(map(self.is_disputed, waiting))
        message = f"{len(waiting):,} of {plural(len(self.questions), 'answer')} to review"
        message += f", {disputed:,} of them by a further reviewer" if disputed else ""
        deadline = self.next_deadline()
        return message + (f", until {timestamp(datetime.fromtimestamp(deadline, UTC))}" if deadline else "")

    def fault(self, review: Review) -> tuple[str, str] | None:
        """Why none of it counts, whoever wrote it: a reason and a message."""
        spec, made = review.spec, moment(review.metadata.creation_timestamp or timestamp())
        if spec.run_uid != self.plan.run.uid:
            return "OtherRun", f"it is for an earlier run named {spec.run}"
        if spec.evaluator not in self.panels:
            return "NotAsked", f"the evaluators of this run that ask for people are {', '.join(self.panels)}"
        if made < self.opened:
            return "TooEarly", "it was made before the run had its answers"
        if made >= self.deadline(spec.evaluator):
            return "TooLate", "it was made after the deadline"
        for label in spec.labels:
            places = self._places_of(spec.evaluator, label.dataset, label.case_id, label.trial)
            if len(places) != 1:
                problem = "is in several datasets; set its dataset" if places else "needs no review"
                return "UnknownCase", f"case {quote(label.case_id)}, trial {label.trial}, {problem}"
        return None

    def _places_of(self, evaluator: str, dataset: str | None, case_id: str, trial: int) -> list[int]:
        places = self._places.get((evaluator, case_id, trial), [])
        return [place for place in places if dataset in (None, self.questions[place].dataset)]

    def ballot(self, review: Review, verified: bool) -> Ballot:
        """Of a Review with no fault. It has no question if every label is a repeat, or comes after a settlement."""
        spec, votes = review.spec, dict[int, Vote]()
        for label in spec.labels:
            (place,) = self._places_of(spec.evaluator, label.dataset, label.case_id, label.trial)
            if self.is_open_to(place, spec.reviewer):
                votes.setdefault(place, Vote(reviewer=spec.reviewer, passed=label.passed, reason=label.reason))
        after = {place: verdict_of([*self.votes[place], vote], self.count(place)) for place, vote in votes.items()}
        return Ballot(
            review=review.name,
            uid=review.metadata.uid,
            reviewer=spec.reviewer,
            groups=spec.groups,
            verified=verified,
            at=review.metadata.creation_timestamp or timestamp(),
            questions=list(votes),
            settled=[place for place, verdict in after.items() if verdict is not None],
            votes=list(votes.values()),
        )

    def fails_critically(self, ballot: Ballot) -> bool:
        """Whether it settles a critical answer as failed, be it added yet or not."""
        cast = zip(ballot.questions, ballot.votes, strict=True)
        return any(
            verdict_of([*self.votes[place], vote], self.count(place)) is False
            for place, vote in cast
            if place in ballot.settled and self.questions[place].critical
        )

    def has_standing_critical_vote(self) -> bool:
        """Whether someone failed a critical answer, and nobody overruled them."""
        return any(
            question.critical and not self.verdict(place) and not all(vote.passed for vote in self.votes[place])
            for place, question in enumerate(self.questions)
        )

    def settlements(self) -> list[Settlement]:
        return [
            Settlement(
                seq=question.seq,
                evaluator=question.evaluator,
                outcome="error" if (passed := self.verdict(place)) is None else "passed" if passed else "failed",
                votes=self.votes[place],
            )
            for place, question in enumerate(self.questions)
        ]


def standing_of(review: Review, ballot: Ballot) -> Health:
    """It does not say how anyone voted."""
    given, counted = len(review.spec.labels), len(ballot.questions)
    message = f"{counted:,} of {plural(given, 'label')} counted"
    if counted < given:
        message += f"; the rest are for answers that were settled, or that {ballot.reviewer} had labelled before"
    return Health("Ready", "Counted", message) if counted else Health("Stalled", "NothingNew", message)
