"""What is stored of a run's review: the questions put to people, their ballots, and the record that closes it."""

from typing import Literal

from evalops.api.base import Model
from evalops.api.plan import Ending

JUDGE_LABELS = {True: "judgePassed", False: "judgeFailed"}  # on an evaluation that a judge referred to people


class Question(Model):
    """One evaluation that needs review. Ballots name it by its place in the docket."""

    seq: int
    evaluator: str
    dataset: str
    case_id: str
    trial: int
    critical: bool  # whether a failure would be
    judges: dict[str, bool]  # what each judge said of the same answer


class Docket(Model):
    questions: list[Question]


class Vote(Model):
    reviewer: str
    passed: bool
    reason: str | None = None


class Ballot(Model):
    """What counted of one Review."""

    review: str
    uid: str
    reviewer: str
    groups: list[str]
    verified: bool  # whether admission vouched for the reviewer
    at: str
    questions: list[int]
    settled: list[int]  # those that needed no further vote after it
    votes: list[Vote]  # one for each question; none while the review is blind

    def blind(self) -> "Ballot":
        return self.model_copy(update={"votes": []})


class Settlement(Model):
    seq: int
    evaluator: str
    outcome: Literal["passed", "failed", "error"]
    votes: list[Vote]


class JudgeFigures(Model):
    judge: str
    compared: int
    agreement: float
    kappa: float | None = None
    false_passes: int  # the judge passed what people failed
    false_fails: int
    first: list[str]  # the first cases on which they differ


class PanelFigures(Model):
    evaluator: str
    questions: int
    passed: int
    failed: int
    unsettled: int
    arbitrated: int
    agreement: float | None = None  # among pairs of reviewers of one answer, arbiters apart
    kappa: float | None = None  # Fleiss'
    reviewers: dict[str, int]  # the votes of each
    judges: list[JudgeFigures]


class Closing(Model):
    """Written once. From then on its settlements stand in for the evaluations that needed review."""

    ending: Ending
    ballots: int  # those that count
    verified: bool
    settlements: list[Settlement]
    panels: list[PanelFigures]
