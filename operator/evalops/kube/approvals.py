"""A GateResult's decision, from its Approvals as the API server holds them at this moment."""

import asyncio
import time
from contextlib import suppress

import msgspec
from pydantic import ValidationError

from evalops.api.approval import Approval, ApprovalTerms
from evalops.api.base import moment
from evalops.api.verdict import Verdict
from evalops.kube.api import AsyncApi, Body, Collection
from evalops.lifecycle.approvals import Decision, Hearing, obstacle, unapproved
from evalops.store.evidence import RunEvidence

_ADMISSION = "admissionregistration.k8s.io/v1"
_POLICY = "evalops-approvals"
_TAKES_EFFECT_SECONDS = 3  # an API server looks for new policies once a second


async def guarded_since(api: AsyncApi, name: str = _POLICY) -> float | None:
    """An Approval from before the policy could be in anyone's name."""
    policy, binding = await asyncio.gather(
        api.get(Collection(_ADMISSION, "validatingadmissionpolicies"), "", name),
        api.get(Collection(_ADMISSION, "validatingadmissionpolicybindings"), "", name),
    )
    if not policy or not binding or "Deny" not in binding["spec"]["validationActions"]:
        return None
    # The binding may have let anything through until its last edit.
    edits = (entry for entry in binding["metadata"].get("managedFields", ()) if "f:spec" in entry.get("fieldsV1", ()))
    times = [each["metadata"]["creationTimestamp"] for each in (policy, binding)]
    return max(map(moment, times + [entry["time"] for entry in edits if "time" in entry])) + _TAKES_EFFECT_SECONDS


async def current_decision(
    api: AsyncApi, result: Body, verdict: Verdict, terms: ApprovalTerms | None, evidence: RunEvidence
) -> Decision:
    """Each Approval that counts is in the run's evidence before anyone can act on it."""
    if obstacle(verdict, terms):
        return unapproved(verdict)
    metadata, approvals = result["metadata"], []
    for body in await api.items(Collection.of(Approval), metadata["namespace"]):
        if body["spec"]["gateResult"] == metadata["name"] and "deletionTimestamp" not in body["metadata"]:
            with suppress(ValidationError):  # its own status says what is wrong with it
                approvals.append(Approval.model_validate(body | {"status": {}}))
    since = await guarded_since(api) if approvals else None
    decision = Hearing(verdict, terms, metadata["uid"], since, time.time()).decide(approvals)
    for approval in decision.counted:
        await asyncio.to_thread(_record, evidence, approval)
    return decision


def _record(evidence: RunEvidence, approval: Approval) -> None:
    if not evidence.has(name := f"approvals/{approval.metadata.uid}.json"):
        left_out = {"status": True, "metadata": {"annotations", "labels"}}  # which anyone with `patch` could change
        content = approval.model_dump(mode="json", exclude_none=True, exclude=left_out)  # type: ignore[arg-type]
        evidence.put(name, msgspec.json.encode(content))
