"""What follows the last result of a run, or its deletion."""

import asyncio
import logging
import time

from evalops.api.base import moment
from evalops.api.plan import Conclusion, Ending
from evalops.api.run import EvalRun
from evalops.controller.context import Context
from evalops.controller.objects import unchecked
from evalops.controller.queue import Key
from evalops.controller.reviews import hold_review
from evalops.controller.runs import gate_results, progress
from evalops.controller.runs.admissions import Admissions
from evalops.controller.runs.running import (
    STOPPING_SECONDS,
    has_live_pods,
    stop_job,
)
from evalops.controller.workers import chores
from evalops.errors import InputError, UnavailableError
from evalops.gateway.runs import LiveRun
from evalops.kube.api import Body
from evalops.store.reviews import asks_people

LETTING_GO_SECONDS = 20

log = logging.getLogger(__name__)


async def conclusion_of(context: Context, namespace: str, uid: str) -> Conclusion:
    stored = await asyncio.to_thread(context.evidence(namespace).run(uid).conclusion)
    return stored or await context.workers.call(namespace, chores.finish, uid)


async def end_as_deleted(context: Context, queue: Admissions, namespace: str, uid: str) -> LiveRun | None:
    if live := await context.runs.open(namespace, uid):
        await asyncio.to_thread(live.ledger.end, progress.DELETED)
        await queue.charge(live)
        await review(context, live, progress.DELETED)
    return live


async def review(context: Context, live: LiveRun, stop: Ending | None) -> progress.GoOn | None:
    """None unless the run waits for people."""
    plan, ending = live.ledger.plan, live.ledger.ending
    if ending and ending.phase == "Completed" and asks_people(plan):
        return await hold_review(context, plan.run.namespace, plan.run.uid, stop)
    return None


async def let_go(context: Context, queue: Admissions, key: Key, body: Body, has_ended: bool) -> None:
    """Returns when the finalizer may be taken off."""
    uid, deleted_at = body["metadata"]["uid"], body["metadata"]["deletionTimestamp"]
    await gate_results.remove(context, key)
    try:
        # So that a copy of its manifest is a new run, and not a restore of this one.
        await asyncio.to_thread(context.evidence(key.namespace).run(uid).put, "deleted", deleted_at.encode())
        if not has_ended and await end_as_deleted(context, queue, key.namespace, uid):
            await conclusion_of(context, key.namespace, uid)
    except (InputError, UnavailableError) as error:
        # Its results stay as they are. A damaged store must not keep a namespace from going.
        if time.time() - moment(deleted_at) < LETTING_GO_SECONDS:
            raise UnavailableError(str(error)) from None
        log.warning("deleted without a conclusion: %s", error, extra={"object": "/".join(key)})
    context.runs.close(uid)
    queue.release(uid)
    # The NetworkPolicy goes with the run, and a candidate's own code may ignore SIGTERM.
    run = unchecked(EvalRun, body | {"status": None})
    if run.spec.target.sidecar:
        await stop_job(context, run)
        until = moment(deleted_at) + STOPPING_SECONDS
        while time.time() < until and await has_live_pods(context, key, uid):  # noqa: ASYNC110
            await asyncio.sleep(0.5)
