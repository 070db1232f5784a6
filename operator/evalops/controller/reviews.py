"""Reviews are heard in their run's own pass, so that none is missed as the review closes."""

import time
from dataclasses import dataclass, field
from typing import get_args

from evalops.api.base import Status
from evalops.api.plan import Ending
from evalops.api.review import Review
from evalops.api.run import EvalRun, FinalPhase
from evalops.controller.context import Context
from evalops.controller.objects import parse, status_of
from evalops.controller.queue import RESYNC_SECONDS, Key
from evalops.controller.runs.progress import GoOn
from evalops.errors import InputError
from evalops.kube.api import ApiError, Body, Collection, is_observed
from evalops.kube.approvals import guarded_since
from evalops.kube.reviews import POLICY, UNGUARDED
from evalops.lifecycle.approvals import is_vouched_for
from evalops.lifecycle.conditions import Health
from evalops.reviews.sitting import Sitting
from evalops.store.evidence import Evidence

_POLL_SECONDS = 30  # for a policy that is not there, and a run that is not in review yet
_NO_POLICY = "no admission policy vouches for reviewers, so no Review counts; set the chart's admission.enabled"


@dataclass
class Heard:
    standings: list[Health] = field(default_factory=list)
    progress: str = ""
    deadline: float | None = None  # None once the review is closed


def _standing(sitting: Sitting, body: Body, since: float | None) -> Health:
    try:
        review = parse(Review, body)
    except InputError as error:
        return Health("Stalled", "Invalid", str(error))
    if known := sitting.counted(review):
        return known
    if not is_vouched_for(review.metadata.creation_timestamp, since):
        return Health("Stalled", "Unverified", "no admission policy vouched for its reviewer; set admission.enabled")
    panel = sitting.tally.panels.get(review.spec.evaluator)
    if panel and (groups := panel.reviewers.groups) and not set(groups) & set(review.spec.groups):
        return Health("Stalled", "NotAReviewer", f"the Evaluator takes Reviews only from {', '.join(groups)}")
    return sitting.hear(review, verified=True)


def hear(
    evidence: Evidence, uid: str, bodies: list[Body], since: float | None, now: float, stop: Ending | None
) -> Heard:
    """A worker's chore. `now` is from before the Reviews were listed."""
    run = evidence.run(uid)
    sitting = Sitting(run, run.started_plan())
    standings = [_standing(sitting, body, since) for body in bodies]
    if sitting.close_if_due(now, stop):
        return Heard(standings)
    return Heard(standings, sitting.tally.progress(), sitting.tally.next_deadline())


async def hold_review(context: Context, namespace: str, uid: str, stop: Ending | None) -> GoOn | None:
    """For a run that has all its results and asks for people. None once its review is closed."""
    now, since = time.time(), await guarded_since(context.api, POLICY)
    listed = await context.api.items(Collection.of(Review), namespace)
    bodies = [body for body in listed if body["spec"]["runUID"] == uid and not is_observed(body)]
    bodies.sort(key=lambda body: body["metadata"]["creationTimestamp"])
    heard = await context.workers.call(namespace, hear, uid, bodies, since, now, stop)
    for body, standing in zip(bodies, heard.standings, strict=True):
        await _report(context, body, standing)
    if heard.deadline is None:
        return None
    left = heard.deadline - time.time()
    if since is None:
        return GoOn(UNGUARDED, _NO_POLICY, min(left, _POLL_SECONDS))
    return GoOn("Reviewing", heard.progress, left)


async def _report(context: Context, body: Body, health: Health) -> None:
    fields = health.fields(body["metadata"]["generation"], status_of(body, Status))
    try:
        await context.report(Review, body, Status(**fields))
    except ApiError as error:
        if error.status not in (404, 409):  # its own reconciler has it heard again, and it holds no run back
            raise


class Reviews:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def reconcile(self, key: Key) -> float | None:
        context = self._context
        if (body := await context.fetch(Review, key)) is None:
            return None
        if is_observed(body):
            return RESYNC_SECONDS
        run_key = Key(key.namespace, body["spec"]["run"])
        run = await context.fetch(EvalRun, run_key)
        if run is None or run["metadata"]["uid"] != body["spec"]["runUID"]:
            health = Health("Stalled", "NoRun", f"there is no EvalRun {run_key.name} with this runUID")
        elif run["status"].get("phase") in get_args(FinalPhase):
            health = Health("Stalled", "Closed", f"run {run_key.name} had ended")
        else:
            context.wake("EvalRun", run_key)
            return _POLL_SECONDS
        await _report(context, body, health)
        return _POLL_SECONDS
