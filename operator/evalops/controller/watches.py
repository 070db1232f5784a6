"""kopf's watches. They only wake reconcilers, since kopf neither retries an event nor keeps its body current."""

import time
from functools import partial

from evalops.api import GROUP, VERSION
from evalops.api.gate_result import GateResult
from evalops.api.kinds import KINDS
from evalops.api.promotion import LIST_NAME
from evalops.controller.context import Context, Sighting
from evalops.controller.queue import Key
from evalops.controller.runs.gate_results import IMAGE_TARGETS
from evalops.controller.streams import Handler, Resource, Streams
from evalops.controller.tasks.inputs import INPUT_KINDS
from evalops.kube.api import Body, controller_of


def _on_object(context: Context, kind: str, body: Body, is_gone: bool) -> None:
    key, now = Key(body["metadata"]["namespace"], body["metadata"]["name"]), Sighting(body)
    before = context.seen[kind].pop(key, None)
    if not is_gone:
        context.seen[kind][key] = now
    if is_gone or before is None or before.edition != now.edition:
        recent = {name: at for name, at in context.edited_at.items() if time.time() - at < 10}
        context.edited_at = recent | {key.namespace: time.time()}
        if kind == "Dataset":
            context.queues[kind].interrupt(key)
    if kind != "EvalRun" or is_gone or before is None or before.state != now.state:  # not for mere progress
        context.wake(kind, key)
    if kind != "EvalRun" or now.phase not in ("Pending", "Queued", "Running"):
        context.wake_waiting("EvalRun", key.namespace)
    if kind != "EvalRun" or is_gone or before is None or before.state != now.state or now.phase != "Running":
        _wake_promotion(context, kind, key.namespace, body)


def _wake_promotion(context: Context, kind: str, namespace: str, body: Body) -> None:
    if kind in INPUT_KINDS:
        context.wake_waiting("EvalTask", namespace)
    if kind == "EvalRun" and (owner := controller_of(body, "EvalTask")):
        context.wake("EvalTask", Key(namespace, owner["name"]))
    if kind == "Approval":
        context.wake("EvalRun", Key(namespace, body["spec"]["gateResult"].partition(".")[0]))
    target = body["spec"]["target"] if kind == "EvalRun" else {}
    if kind == "Gate" or target.keys() & IMAGE_TARGETS or "run" in target.get("recorded", {}):
        context.wake("PromotionList", Key(namespace, LIST_NAME))


def _on_gate_result(context: Context, body: Body, is_gone: bool) -> None:
    namespace = body["metadata"]["namespace"]
    run = Key(namespace, body["spec"]["run"])
    context.note_result(run, body["metadata"]["name"], is_gone)
    context.wake("EvalRun", run)
    context.wake_waiting("Approval", namespace)
    if body["spec"]["target"]["kind"] in IMAGE_TARGETS:
        context.wake("PromotionList", Key(namespace, LIST_NAME))


def _on_job(context: Context, body: Body, is_gone: bool) -> None:
    if is_gone or body.get("status", {}).keys() & {"conditions", "failed"}:
        for kind in context.queues:
            if owner := controller_of(body, kind):
                context.wake(kind, Key(body["metadata"]["namespace"], owner["name"]))


def watches(context: Context) -> Streams:
    handlers: dict[Resource, Handler] = {
        **{(GROUP, VERSION, KINDS[kind].plural): partial(_on_object, context, kind) for kind in context.queues},
        (GROUP, VERSION, GateResult.plural): partial(_on_gate_result, context),
        ("batch", "v1", "jobs"): partial(_on_job, context),
    }
    return Streams(handlers, context.settings.namespaces)
