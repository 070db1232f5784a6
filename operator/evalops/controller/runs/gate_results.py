"""Keeps a run's GateResults equal to what the store says. Their own content is never believed."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

from evalops.api.base import moment, timestamp
from evalops.api.gate_result import GateResult, GateResultStatus, ImagePin, result_name
from evalops.api.plan import Plan
from evalops.api.provenance import DecisionRecord
from evalops.api.run import EvalRun
from evalops.api.verdict import Verdict
from evalops.controller.context import Context
from evalops.controller.objects import parse
from evalops.controller.queue import Key
from evalops.errors import InputError, UnavailableError
from evalops.kube.api import ApiError, Body, Collection, controller_of, owner_reference
from evalops.kube.approvals import current_decision
from evalops.kube.names import MANAGED, RUN_LABEL
from evalops.lifecycle.approvals import unapproved
from evalops.lifecycle.history import History
from evalops.lifecycle.statuses import gate_result_status, pending_gate_result
from evalops.store.decisions import record_decision

RESULTS = Collection.of(GateResult)
IMAGE_TARGETS = ("container", "python")


async def listed(context: Context, run: EvalRun) -> list[Body]:
    """Those that can stand without being published again. One that Approvals lifted would never expire."""
    return [body for body in await _present(context, run) if "expiresAt" not in body["status"]]


async def _present(context: Context, run: EvalRun) -> list[Body]:
    """By name, since to answer a list the API server may read every GateResult of the namespace."""
    key = Key(run.metadata.namespace, run.name)
    names = {result_name(run.name, gate) for gate in run.spec.gate_names()}
    return await _named(context, key, names | context.seen_results.get(key, set()))


async def _named(context: Context, run: Key, names: set[str]) -> list[Body]:
    async def get(name: str) -> Body | None:
        if (body := await context.api.get(RESULTS, run.namespace, name)) is None:
            context.note_result(run, name, is_gone=True)
        return body

    found = await asyncio.gather(*map(get, names))
    return [body for body in found if body and body["metadata"].get("labels", {}).get(RUN_LABEL) == run.name]


async def remove(context: Context, run: Key) -> None:
    """Returns only when no GateResult under this run's name is left."""
    results = await context.api.items(RESULTS, run.namespace, labelSelector=f"{RUN_LABEL}={run.name}")
    await _delete(context, run, results)


async def remove_seen(context: Context, run: Key) -> None:
    """For a run that has gone. A GateResult that the watch shows later brings another pass."""
    await _delete(context, run, await _named(context, run, context.seen_results.get(run, set())))


async def _delete(context: Context, run: Key, results: list[Body]) -> None:
    await asyncio.gather(*(context.api.delete(RESULTS, body) for body in results))
    if left := await _named(context, run, {body["metadata"]["name"] for body in results}):
        raise UnavailableError(f"GateResult {left[0]['metadata']['name']} is held by a finalizer; remove that")


async def publish(
    context: Context, run: EvalRun, plan: Plan | None, verdicts: Mapping[str, Verdict]
) -> list[GateResult]:
    """A gate with no verdict is pending."""
    present = {body["metadata"]["name"]: body for body in await _present(context, run)}
    writes = []
    for gate in dict.fromkeys(run.spec.gate_names()):
        wanted = pending_gate_result(run, gate, plan)
        writes.append(_publish(context, run, wanted, verdicts.get(gate), present.pop(wanted.name, None)))
    await asyncio.gather(*(context.api.delete(RESULTS, stray) for stray in present.values()))
    return list(await asyncio.gather(*writes))


def _fits(body: Body, wanted: GateResult, verdict: Verdict | None) -> bool:
    """Neither a spec nor a verdict can be changed, so one that differs has to be replaced."""
    with suppress(InputError):
        found, owner = parse(GateResult, body), controller_of(body, "EvalRun") or {}
        outcomes = ("pending", verdict and verdict.outcome)
        return (
            found.spec == wanted.spec and found.status.outcome in outcomes and owner.get("uid") == wanted.spec.run_uid
        )
    return False


async def _publish(
    context: Context, run: EvalRun, wanted: GateResult, verdict: Verdict | None, body: Body | None
) -> GateResult:
    if body and not _fits(body, wanted, verdict):
        await context.api.delete(RESULTS, body)
        body = None
    body = body or await _create(context, run, wanted)
    context.note_result(Key(run.metadata.namespace, run.name), wanted.name, is_gone=False)  # the watch may lag
    found = parse(GateResult, body)
    if verdict is None and found.status.holds("Reconciling") and not found.status.holds("Ready"):
        return found
    status = await _decided(context, body, found, verdict) if verdict else wanted.status
    return parse(GateResult, await context.api.put_status(RESULTS, body, status.dump()))


async def _decided(context: Context, body: Body, result: GateResult, verdict: Verdict) -> GateResultStatus:
    try:
        return await _with_evidence(context, body, result, verdict)
    except UnavailableError:
        if verdict.outcome != "error":
            raise
        return gate_result_status(result, verdict, unapproved(verdict), None)  # the store may be what failed


async def _with_evidence(context: Context, body: Body, result: GateResult, verdict: Verdict) -> GateResultStatus:
    spec, namespace = result.spec, result.metadata.namespace
    evidence = context.evidence(namespace).run(spec.run_uid)
    decision = await current_decision(context.api, body, verdict, spec.approval, evidence)
    if spec.approval and verdict.outcome != "passed":
        record = DecisionRecord(
            decision=decision.name,
            at=timestamp(),
            expires_at=decision.expires_at,
            scopes=decision.scopes,
            approvals=sorted(approval.metadata.uid for approval in decision.counted),
        )
        await asyncio.to_thread(record_decision, evidence, spec.gate, record)
    if decision.counted:
        first_expiry = min(moment(approval.spec.expires_at) for approval in decision.counted)
        context.wake("EvalRun", Key(namespace, spec.run), first_expiry - time.time())
    # As promotion checks see it, so a rescored run shows its source's.
    entry = await asyncio.to_thread(History().entry, evidence) if spec.target.kind in IMAGE_TARGETS else None
    image = ImagePin(reference=str(entry.reference), digest=entry.digest) if entry and entry.digest else None
    return gate_result_status(result, verdict, decision, image)


async def _create(context: Context, run: EvalRun, wanted: GateResult) -> Body:
    metadata = {
        "name": wanted.name,
        "namespace": run.metadata.namespace,
        "labels": MANAGED | {RUN_LABEL: run.name},
        "ownerReferences": [owner_reference(run)],
    }
    try:
        return await context.api.create(RESULTS, wanted.dump() | {"metadata": metadata, "status": {}})
    except ApiError as error:
        # One of this name without our label was not in the list. The next pass makes it anew.
        if error.status == 409 and (other := await context.api.get(RESULTS, run.metadata.namespace, wanted.name)):
            await context.api.delete(RESULTS, other)
        raise
