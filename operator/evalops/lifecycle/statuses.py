"""From what is known of a run to its status and its GateResults. No I/O."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from evalops.api.base import digest_of, timestamp
from evalops.api.gate_result import (
    GateResult,
    GateResultMetadata,
    GateResultSpec,
    GateResultStatus,
    ImagePin,
    Pin,
    TargetPin,
    result_name,
)
from evalops.api.plan import Conclusion, Ending, Plan
from evalops.api.run import EvalRun, EvalRunStatus, GateState, Progress, QueueState
from evalops.api.verdict import FinalOutcome, Verdict
from evalops.lifecycle.approvals import Decision, unapproved
from evalops.lifecycle.conditions import Health, health_of

REASONS: dict[FinalOutcome, str] = {
    "passed": "Passed",
    "blocked": "Blocked",
    "error": "Error",
    "approvalRequired": "ApprovalRequired",
}


def with_status(resource: Any, health: Health, **fields: Any) -> Any:
    """The object with a whole new status."""
    status = type(resource.status)(**{**fields, **health.fields(resource.metadata.generation, resource.status)})
    return resource.model_copy(update={"status": status})


def _pins(pinned: Sequence[Pin]) -> list[Pin]:
    return [Pin(name=pin.name, version=pin.version, digest=pin.digest) for pin in pinned]


def pending_gate_result(run: EvalRun, gate: str, plan: Plan | None) -> GateResult:
    """Without a plan, for a run that ended before it could start."""
    target = plan.candidate.target if plan else run.spec.target
    pinned: dict[str, Any] = {"components": run.spec.components}
    if plan:
        judging = next(pin for pin in plan.inputs.gates if pin.name == gate)
        pinned = {
            "components": plan.candidate.components,
            "plan_digest": plan.digest,
            "earlier_attempts": plan.earlier_attempts,
            "gate_digest": judging.digest,
            "approval": judging.spec.approval,
            "datasets": _pins(plan.inputs.datasets),
            "evaluators": _pins(plan.inputs.evaluators),
            "providers": _pins(plan.inputs.providers),
        }
    target_digest = digest_of(target.model_dump(mode="json", exclude_defaults=True))
    result = GateResult(
        metadata=GateResultMetadata(name=result_name(run.name, gate), namespace=run.metadata.namespace),
        spec=GateResultSpec(
            run=run.name,
            run_uid=run.metadata.uid,
            gate=gate,
            target=TargetPin(kind=target.kind, name=target.name, digest=target_digest),
            **pinned,
        ),
    )
    pending: GateResult = with_status(result, Health("Reconciling", "Pending", f"run {run.name} has not finished"))
    return pending


def unstarted_verdict(gate: str, ending: Ending) -> Verdict:
    return Verdict(gate=gate, outcome="error", message=f"the run never started: {ending.message}")


def explained(verdict: Verdict, decision: Decision) -> str:
    if decision.name == "noGo":
        return "; ".join(filter(None, (verdict.message, decision.note)))
    return f"{decision.note}, although {verdict.message}" if decision.note else verdict.message


def gate_result_status(
    result: GateResult, verdict: Verdict, decision: Decision | None = None, image: ImagePin | None = None
) -> GateResultStatus:
    decision = decision or unapproved(verdict)
    reason, message = REASONS[verdict.outcome], explained(verdict, decision)
    if decision.is_ready:
        health = Health("Ready", reason if decision.name == "go" else "Approved", message)
    elif decision.name == "limitedGo":  # a client that reads only conditions cannot name a scope
        health = Health("Reconciling", "LimitedGo", message)
    else:
        health = Health("Reconciling" if verdict.outcome == "approvalRequired" else "Stalled", reason, message)
    return GateResultStatus(
        **health.fields(result.metadata.generation, result.status),
        outcome=verdict.outcome,
        decision=decision.name,
        scopes=decision.scopes or None,
        expires_at=decision.expires_at,
        image=image,
        rules=verdict.rules or None,
        objections=verdict.objections or None,
    )


def waiting_status(run: EvalRun, reason: str, message: str) -> EvalRunStatus:
    health = Health("Reconciling", reason, message)
    return EvalRunStatus(**health.fields(run.metadata.generation, run.status), phase="Pending")


def running_status(run: EvalRun, plan: Plan, done: int, reason: str, message: str) -> EvalRunStatus:
    return EvalRunStatus(
        **Health("Reconciling", reason, message).fields(run.metadata.generation, run.status),
        **_plan_fields(plan, done),
        phase="Running",
        gates=[GateState(name=gate, outcome="pending") for gate in run.spec.gate_names()] or None,
    )


def as_queued(running: EvalRunStatus, before: EvalRunStatus, position: int | None) -> EvalRunStatus:
    since = before.queue.since if before.queue else timestamp()
    queue = QueueState(since=since, position=position)
    return running.model_copy(update={"phase": "Queued", "queue": queue, "held_seconds": before.held_seconds})


def reviewing_status(run: EvalRun, plan: Plan, reason: str, message: str) -> EvalRunStatus:
    return running_status(run, plan, plan.results, reason, message).model_copy(update={"phase": "Reviewing"})


def final_status(
    run: EvalRun, plan: Plan | None, end: Conclusion | Ending, results: Sequence[GateResult]
) -> EvalRunStatus:
    """`end` is an Ending for a run that never started. `results` are the GateResults as they are stored now."""
    ending = end.ending if isinstance(end, Conclusion) else end
    own = {result.spec.gate: result for result in results if result.spec.run_uid == run.metadata.uid}
    gates = {gate: own.get(gate) for gate in run.spec.gate_names()}
    return EvalRunStatus(
        **_final_health(ending, gates).fields(run.metadata.generation, run.status),
        **(_plan_fields(plan, ending.done) if plan else {}),
        phase=ending.phase,
        completed_at=ending.at,
        summary=end.summary if isinstance(end, Conclusion) else None,
        evaluators=end.evaluators if isinstance(end, Conclusion) else None,
        gates=[
            GateState(name=gate, outcome=result.status.outcome if result else "pending")
            for gate, result in gates.items()
        ]
        or None,
    )


def _plan_fields(plan: Plan, done: int) -> dict[str, Any]:
    progress = Progress(done=done, total=plan.results)
    return {"progress": progress, "plan_digest": plan.digest, "started_at": plan.started_at}


def _final_health(ending: Ending, gates: dict[str, GateResult | None]) -> Health:
    if ending.phase != "Completed":
        return Health("Stalled", ending.reason, ending.message)
    if not gates:
        return Health("Ready", "NoGates", "the run completed; it names no gate, so nothing was decided")
    unwritten = Health("Reconciling", "Pending", "its GateResult is being written")
    healths = {gate: (result and health_of(result.status)) or unwritten for gate, result in gates.items()}
    for state in ("Stalled", "Reconciling"):
        if held := {gate: health for gate, health in healths.items() if health.state == state}:
            first = next(iter(held.values()))
            message = "; ".join(f"gate {gate}: {health.message}" for gate, health in held.items())
            return Health(first.state, first.reason, message)
    reason = "Passed" if all(health.reason == "Passed" for health in healths.values()) else "Approved"
    return Health("Ready", reason, f"may be promoted under {', '.join(gates)}")


class ExitCode(IntEnum):
    PROMOTE = 0
    BLOCKED = 1
    BAD_INPUT = 2
    ERROR = 3
    WAITING = 4


def exit_code(runs: Sequence[EvalRun]) -> ExitCode:
    """Of runs that have ended or are in review. Among several, the order is blocked, error, waiting, passed."""
    codes = set()
    for run in runs:
        outcomes = {gate.outcome for gate in run.status.gates or ()}
        if run.status.holds("Ready"):
            codes.add(ExitCode.PROMOTE)
        elif run.status.holds("Stalled"):
            codes.add(ExitCode.BLOCKED if "blocked" in outcomes else ExitCode.ERROR)
        else:
            codes.add(ExitCode.WAITING if outcomes - {"pending"} or run.status.phase == "Reviewing" else ExitCode.ERROR)
    order = (ExitCode.BLOCKED, ExitCode.ERROR, ExitCode.WAITING, ExitCode.PROMOTE)
    return next((code for code in order if code in codes), ExitCode.ERROR)
