"""A run's review in the store. Ballots are numbered and written once, so two writers cannot both miss the other's."""

from collections.abc import Iterable
from itertools import islice

from evalops.api.ballots import Ballot, Closing, Docket, Question
from evalops.api.base import timestamp
from evalops.api.plan import Ending, Plan
from evalops.api.records import Result
from evalops.api.review import Review
from evalops.errors import InputError, UnavailableError
from evalops.lifecycle.conditions import Health
from evalops.reviews.agreement import figures_of
from evalops.reviews.tally import Tally, questions_in, standing_of
from evalops.store.attempts import Attempts
from evalops.store.evidence import RunEvidence
from evalops.store.reviews import BALLOTS, CLOSING, DOCKET, asks_people

MAX_QUESTIONS = 20_000
CLOSED = Health("Stalled", "Closed", "the run's review was closed before this could count")


def docket_of(results: Iterable[Result], plan: Plan) -> list[Question]:
    """Critical answers first. It has one question too many if the run is past the limit."""
    questions = islice(questions_in(results, plan), MAX_QUESTIONS + 1)
    return sorted(questions, key=lambda question: (not question.critical, question.seq))


class Sitting:
    """Its methods block. On a cluster only the operator can use those that write."""

    def __init__(self, run: RunEvidence, plan: Plan) -> None:
        ending = run.ending()
        if not asks_people(plan):
            raise InputError(f"run {plan.run.name} has no human evaluator, and no judge that refers to people")
        if ending is None or ending.phase != "Completed":
            state = f"is {ending.phase}" if ending else "is still running"
            raise InputError(f"run {plan.run.name} {state}, so it has nothing to review")
        self.run, self.plan, self._ending = run, plan, ending
        docket = run.load(DOCKET, Docket) or run.save(DOCKET, Docket(questions=docket_of(run.stored(plan), plan)))
        self.tally = Tally(plan, ending, docket.questions)
        self.closing: Closing | None = None
        self.catch_up()

    def catch_up(self) -> None:
        self.closing = self.closing or self.run.closing()
        while self.closing is None or len(self.tally.ballots) < self.closing.ballots:
            if (ballot := self.run.load(name := self._next_ballot(), Ballot)) is None:
                if self.closing:
                    raise UnavailableError(f"{self.run.path}/{name} is missing from the store; restore it")
                return
            self.tally.add(ballot)

    def _next_ballot(self) -> str:
        return f"{BALLOTS}/{len(self.tally.ballots):06}.json"

    def counted(self, review: Review) -> Health | None:
        found = (ballot for ballot in self.tally.ballots if ballot.uid == review.metadata.uid)
        return next((standing_of(review, ballot) for ballot in found), None)

    def hear(self, review: Review, verified: bool) -> Health:
        """Who wrote it is the caller's to check. Hearing it again changes nothing."""
        while (known := self.counted(review)) is None:
            if fault := self.tally.fault(review):
                return Health("Stalled", *fault)
            if self.closing:
                return CLOSED
            if not (ballot := self.tally.ballot(review, verified)).questions:
                return standing_of(review, ballot)
            if self.tally.fails_critically(ballot):  # first, so that no crash hides it from later attempts
                Attempts(self.run.namespace, self.plan).record_critical_vote()
            self.run.save(self._next_ballot(), ballot)
            self.catch_up()
        return known

    def close_if_due(self, now: float, stop: Ending | None = None) -> Closing | None:
        """`stop` is why the run must end now, if it must."""
        self.catch_up()
        if self.closing is None and (ending := self._due(now, stop)):
            attempts, tally = Attempts(self.run.namespace, self.plan), self.tally
            if tally.has_standing_critical_vote():  # or cancelling in time would be a way round it
                attempts.record_critical_vote()
            facts = {"at": timestamp(), "batches": self._ending.batches, "done": self._ending.done}
            others = {"critical_attempts": attempts.others_with_critical_failure()}
            self.closing = self.run.save(CLOSING, closing_of(tally, ending.model_copy(update=facts | others)))
        return self.closing

    def _due(self, now: float, stop: Ending | None) -> Ending | None:
        if len(self.tally.questions) > MAX_QUESTIONS:
            advice = "narrow the evaluator's select, or lower belowConfidence"
            return Ending.failed("TooMuchToReview", f"over {MAX_QUESTIONS:,} answers need review; {advice}")
        if (deadline := self.tally.next_deadline()) is None:
            return self._ending
        if now >= deadline:
            advice = "find more reviewers, or raise the evaluator's deadline, and run it again"
            return Ending.failed("ReviewDeadlineExceeded", f"there were still {self.tally.progress()}; {advice}")
        return stop


def closing_of(tally: Tally, ending: Ending) -> Closing:
    return Closing(
        ending=ending,
        ballots=len(tally.ballots),
        verified=all(ballot.verified for ballot in tally.ballots),
        settlements=tally.settlements(),
        panels=list(figures_of(tally)),
    )
