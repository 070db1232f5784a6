"""What an EvalTask's template refers to, and how its status is kept from lagging behind theirs."""

from evalops.api.base import Resource, Status
from evalops.api.fields import name_of, refers_to
from evalops.api.kinds import KINDS
from evalops.api.plan import Inputs
from evalops.api.task import EvalTask, EvalTaskStatus, TaskInput
from evalops.controller.context import Context
from evalops.controller.datasets.sources import is_outdated
from evalops.controller.objects import status_of
from evalops.controller.queue import Key
from evalops.kube.api import Body, Collection, is_observed
from evalops.lifecycle.conditions import Health, health_of
from evalops.lifecycle.monitors import NO_RUN

INPUT_KINDS = ("Dataset", "Evaluator", "Gate", "Provider")


class UnreadyError(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


async def current_inputs(context: Context, task: EvalTask) -> list[TaskInput]:
    """From live reads. Raises UnreadyError."""
    spec, namespace = task.spec.template.spec, task.metadata.namespace
    named = {"Dataset": spec.datasets, "Evaluator": spec.evaluators, "Gate": spec.gates}
    # In turn, so that the same fault is reported each time.
    bodies = [await _read(context, namespace, kind, each) for kind in named for each in named[kind]]
    judges = (body["spec"].get("judge") or body["spec"].get("pairwise") for body in bodies)
    providers = sorted({*spec.target.providers(), *(judge["provider"] for judge in judges if judge)})
    bodies += [await _read(context, namespace, "Provider", name) for name in providers]
    return [
        TaskInput(
            kind=body["kind"],
            name=body["metadata"]["name"],
            digest=body["status"]["digest"],
            version=body["spec"].get("version"),
            stage=body["spec"].get("stage"),
            window=body["spec"].get("source", {}).get("traces", {}).get("window"),
        )
        for body in bodies
    ]


async def _read(context: Context, namespace: str, kind: str, reference: str) -> Body:
    key = Key(namespace, name_of(reference))
    title = f"{kind} {key.name}"
    if (body := await context.fetch(KINDS[kind], key)) is None:
        raise UnreadyError("ReferenceMissing", f"{title} does not exist; add it, or correct the name")
    status = body["status"]
    if not is_observed(body) or (kind == "Dataset" and await is_outdated(context, body)):
        context.wake(kind, key, 1)
        raise UnreadyError("ReferenceNotReady", f"{title} has not been read yet")
    health = health_of(status_of({"status": {"conditions": status.get("conditions")}}, Status))
    if health is None or health.state != "Ready" or "digest" not in status:
        raise UnreadyError("ReferenceNotReady", f"{title} is not ready: {health.message if health else 'no status'}")
    if not refers_to(reference, key.name, body["spec"].get("version"), status["digest"]):
        raise UnreadyError("ReferenceMismatch", f"{title} is not {reference}; apply that one, or change the reference")
    return body


def pinned_other(pinned: Inputs, inputs: list[TaskInput]) -> bool:
    """A run pins what it finds when it starts, which may be an edit that was undone before the task saw it."""
    found = {
        **{("Dataset", pin.name): (pin.definition, pin.stage) for pin in pinned.datasets},
        **{("Evaluator", pin.name): (pin.digest, pin.spec.stage) for pin in pinned.evaluators},
        **{("Gate", pin.name): (pin.digest, pin.spec.stage) for pin in pinned.gates},
        **{("Provider", pin.name): (pin.digest, None) for pin in pinned.providers},
    }
    return any(found.get((each.kind, each.name)) != (each.digest, each.stage) for each in inputs)


class TasksFirstContext(Context):
    """Takes a task's verdict back before an edited input of it is reported as ready.

    An edit of a Gate alone leaves the task's generation as it was. In any other order a client that waits for both
    would see, for a moment, a ready Gate beside a task that is ready by the earlier one.
    """

    async def report(self, kind: type[Resource], body: Body, status: Status) -> Body:
        if kind.__name__ in INPUT_KINDS:
            digest = getattr(status, "digest", None)
            if not is_observed(body) or digest != body["status"].get("digest"):
                await self._withdraw(kind.__name__, body["metadata"])
        return await super().report(kind, body, status)

    async def _withdraw(self, kind: str, edited: Body) -> None:
        tasks = Collection.of(EvalTask)
        # The version makes each such status new, so that a pass which read the earlier input fails to write its own.
        message = f"{kind} {edited['name']} was edited (resourceVersion {edited['resourceVersion']})"
        for task in await self.api.items(tasks, edited["namespace"]):
            status = status_of(task, EvalTaskStatus)
            if any((each.kind, each.name) == (kind, edited["name"]) for each in status.inputs or ()):
                fields = Health("Reconciling", "InputsChanged", message).fields(status.observed_generation, status)
                fields["monitor"] = status.monitor and NO_RUN
                await self.api.put_status(tasks, task, status.model_copy(update=fields).dump())
