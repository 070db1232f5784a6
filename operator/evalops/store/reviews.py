"""People's labels as an overlay on results, which are written once."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from evalops.api.ballots import Closing, Settlement
from evalops.api.plan import Plan
from evalops.api.records import Evaluation, Result, case_outcome

DOCKET, BALLOTS, CLOSING = "reviews/docket.json", "reviews/ballots", "reviews/closing.json"


def asks_people(plan: Plan) -> bool:
    return any(each.spec.panel for each in plan.inputs.evaluators)


def overlaid(results: Iterable[Result], plan: Plan, closing: Closing) -> Iterator[Result]:
    settlements = {(each.seq, each.evaluator): each for each in closing.settlements}
    advisory = {each.name for each in plan.inputs.evaluators if each.spec.advisory}
    for result in results:
        if any(each.outcome == "needsReview" for each in result.evaluations):
            result.evaluations = [
                _settled(each, settlements.get((result.seq, each.evaluator)), closing)
                if each.outcome == "needsReview"
                else each
                for each in result.evaluations
            ]
            result.outcome = case_outcome(each.outcome for each in result.evaluations if each.evaluator not in advisory)
        yield result


def _settled(asked: Evaluation, settlement: Settlement | None, closing: Closing) -> Evaluation:
    votes = settlement.votes if settlement else []
    evidence = {**(asked.evidence or {}), "votes": [vote.dump() for vote in votes]}
    if settlement is None or settlement.outcome == "error":
        reason = f"its review was not finished ({closing.ending.reason})"
        return replace(asked, outcome="error", reason=reason, labels=[], evidence=evidence)
    passed = settlement.outcome == "passed"
    reasons = (vote.reason for vote in reversed(votes) if vote.passed == passed and vote.reason)
    reason = next(reasons, f"{settlement.outcome} in review")
    return replace(asked, outcome=settlement.outcome, score=float(passed), reason=reason, labels=[], evidence=evidence)
