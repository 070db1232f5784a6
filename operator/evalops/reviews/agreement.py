"""How far reviewers agree with each other, and judges with them. No I/O."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import comb
from statistics import fmean

from evalops.analysis.calibration import kappa
from evalops.api.ballots import JudgeFigures, PanelFigures, Question
from evalops.reviews.tally import Tally
from evalops.text import shorten

_LISTED = 10


def agreement_among(passes: Sequence[int], raters: int) -> tuple[float | None, float | None]:
    """The share of agreeing pairs and Fleiss' kappa, from how many of the raters passed each answer."""
    if raters < 2 or not passes:
        return None, None
    observed = fmean(comb(each, 2) + comb(raters - each, 2) for each in passes) / comb(raters, 2)
    rate = fmean(passes) / raters
    chance = rate**2 + (1 - rate) ** 2
    return observed, (observed - chance) / (1 - chance) if chance < 1 else None


def _judges(settled: Sequence[tuple[Question, bool]]) -> Iterator[JudgeFigures]:
    for judge in sorted({judge for question, _ in settled for judge in question.judges}):
        shared = [(question, passed) for question, passed in settled if judge in question.judges]
        differing = [(question, passed) for question, passed in shared if question.judges[judge] != passed]
        pairs = [(str(passed), str(question.judges[judge])) for question, passed in shared]
        yield JudgeFigures(
            judge=judge,
            compared=len(shared),
            agreement=1 - len(differing) / len(shared),
            kappa=kappa(pairs) if differing or len(set(pairs)) > 1 else None,
            false_passes=sum(not passed for _, passed in differing),
            false_fails=sum(passed for _, passed in differing),
            first=[shorten(question.case_id, 128) for question, _ in differing[:_LISTED]],
        )


def figures_of(tally: Tally) -> Iterator[PanelFigures]:
    for name, panel in tally.panels.items():
        count = panel.reviewers.count
        places = [place for place, question in enumerate(tally.questions) if question.evaluator == name]
        votes = [tally.votes[place] for place in places]
        settled = [(tally.questions[p], passed) for p in places if (passed := tally.verdict(p)) is not None]
        passes = [sum(vote.passed for vote in each[:count]) for each in votes if len(each) >= count]
        agreement, beyond_chance = agreement_among(passes, count)
        yield PanelFigures(
            evaluator=name,
            questions=len(places),
            passed=sum(passed for _, passed in settled),
            failed=sum(not passed for _, passed in settled),
            unsettled=len(places) - len(settled),
            arbitrated=sum(len(each) > count for each in votes),
            agreement=agreement,
            kappa=beyond_chance,
            reviewers=dict(Counter(vote.reviewer for each in votes for vote in each)),
            judges=list(_judges(settled)),
        )
