"""Gives a restored EvalRun, which has a new UID and no status, the evidence of the run that it was."""

import asyncio
import re

from evalops.api.base import moment
from evalops.api.plan import Inputs, Plan
from evalops.api.run import EvalRun
from evalops.api.task import TASK_LABEL, EvalTask
from evalops.controller.context import Context
from evalops.controller.runs import progress
from evalops.controller.workers import chores
from evalops.controller.workers.references import call_with_references
from evalops.errors import InputError
from evalops.kube.api import Body, Collection, owner_reference
from evalops.lifecycle.quotas import ADMISSION
from evalops.planning.resolve import UnresolvedError, resolve
from evalops.store.evidence import Evidence, RunEvidence
from evalops.store.expiry import EXPIRED

ORIGIN = "evalops.io/origin"  # an annotation: the first UID that the object had
DELETED = "deleted"  # in a run's folder: its object's deletionTimestamp
_RUNS = Collection.of(EvalRun)
_NAMESPACES = Collection("v1", "namespaces")
_MEASUREMENTS = ("work/", "results/", "reviews/", "image.json")
# Approvals were given to another GateResult, and the run's cost has been charged.
_NOT_INHERITED = ("approvals/", "decisions/", DELETED, ADMISSION, "plan.json", "ending.json", *_MEASUREMENTS)


def with_origin(body: Body) -> dict[str, str]:
    """The annotation, which backups keep and manifests lack."""
    return {ORIGIN: body["metadata"].get("annotations", {}).get(ORIGIN, body["metadata"]["uid"])}


async def restore(context: Context, run: EvalRun) -> bool | chores.Waiting:
    """Whether the run now has the evidence that it had before. If not, it is a new run. Raises InputError."""
    namespace, origin = run.metadata.namespace, run.metadata.annotations.get(ORIGIN, "")
    if origin == run.metadata.uid or not re.fullmatch(r"[0-9a-f][-0-9a-f]{35}", origin):
        return False
    evidence = context.evidence(namespace)
    home = await context.api.call("GET", _NAMESPACES.path(None, namespace))
    since = moment(home["metadata"]["creationTimestamp"])
    if (plan := await asyncio.to_thread(_former_self, evidence, run, origin, since)) is None:
        return False
    is_same = await call_with_references(context, namespace, chores.references(run), same_inputs, plan)
    if isinstance(is_same, chores.Waiting):
        return is_same
    if not is_same:  # to run it would pay again for the whole history of a restored namespace
        raise InputError(
            f"it was restored, and what it refers to has changed since it ran; its evidence is kept under the UID "
            f"{plan.run.uid}. To run it again, delete it and apply it without the annotation {ORIGIN}"
        )
    await asyncio.to_thread(_inherit, evidence, run, plan)
    return True


async def reclaim(context: Context, task: EvalTask, spec: Body) -> Body | None:
    """Gives a restored task its last run again, if that was restored before it and has the spec that it would run."""
    namespace = task.metadata.namespace
    orphans = {
        run["metadata"]["name"]: run
        for run in await context.api.items(_RUNS, namespace, labelSelector=f"{TASK_LABEL}={task.name}")
        if with_origin(run)[ORIGIN] != run["metadata"]["uid"] and not run["metadata"].get("ownerReferences")
    }
    last = await asyncio.to_thread(_last_run, context.evidence(namespace), task.name) if orphans else None
    if not last or last.started_at > (task.metadata.creation_timestamp or ""):
        return None
    if (run := orphans.get(last.run.name)) is None or run["spec"] != spec:
        return None
    return await context.api.patch(_RUNS, run, {"metadata": {"ownerReferences": [owner_reference(task)]}})


def _last_run(evidence: Evidence, task: str) -> Plan | None:
    plans = (evidence.run(uid).plan() for uid in evidence.run_uids())
    return next((plan for plan in plans if plan and plan.run.labels.get(TASK_LABEL) == task), None)


def _former_self(evidence: Evidence, run: EvalRun, origin: str, namespace_made: float) -> Plan | None:
    """Anyone can write the annotation, so it only ever leads to the newest run of this name, with this very spec."""
    evidence.run(run.metadata.uid).put(f"origin/{origin}", b"")
    uid = next((uid for uid in evidence.run_uids(run.name) if uid != run.metadata.uid), None)
    if uid is None or not (uid == origin or evidence.run(uid).has(f"origin/{origin}")):
        return None
    former = evidence.run(uid)
    if former.has(DELETED) and _deleted_at(former) >= namespace_made:
        return None  # it was deleted on purpose, as `kubectl replace --force` does to run something again
    ending = (plan := former.plan()) and former.final_ending(plan)
    if not plan or not ending or ending.reason == progress.DELETED.reason or former.has(EXPIRED):
        return None
    is_same = plan.run.name == run.name and plan.spec.dump() | {"cancel": 0} == run.spec.dump() | {"cancel": 0}
    return plan if is_same else None


def _deleted_at(run: RunEvidence) -> float:
    with run.open(DELETED) as file:
        return moment(file.read().decode())


def same_inputs(known: chores.Known, plan: Plan) -> bool | chores.Waiting:
    def content(inputs: Inputs) -> list[object]:
        methods = [(each.digest, each.spec.stage) for each in inputs.evaluators]
        return [methods, *(pin.dump() for pin in (*inputs.datasets, *inputs.gates, *inputs.providers))]

    try:
        return content(resolve(plan.spec, known.lookup, known.read_config_map)) == content(plan.inputs)
    except UnresolvedError as error:
        return chores.Waiting(error.reason, str(error))
    except InputError:
        return False


def _inherit(evidence: Evidence, run: EvalRun, plan: Plan) -> None:
    former, own = evidence.run(plan.run.uid), evidence.run(run.metadata.uid)
    names = evidence.store.walk(former.path)

    def copy(*chosen: str) -> None:
        for name in chosen:
            with former.open(name) as file:
                own.put(name, file)

    copy(*(name for name in names if name.startswith(_MEASUREMENTS)))
    # Its place in history stays, or the order of a restore could put an old pass above a newer failure.
    place = max(entry for entry in evidence.list("index") if entry.endswith(f"_{plan.run.uid}")).partition("_")[0]
    evidence.put(f"index/{int(place) + 1:020}_{run.name}_{run.metadata.uid}", b"")
    copy("ending.json")  # before the plan, or the run would end anew and its answers look fresh
    own.save_plan(plan.model_copy(update={"run": plan.run.model_copy(update={"uid": run.metadata.uid})}))
    copy(*(name for name in names if not name.startswith(_NOT_INHERITED)))
