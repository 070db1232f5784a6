"""The course of a gate's decision, in its run's evidence."""

from evalops.api.approval import Approval
from evalops.api.provenance import DecisionRecord
from evalops.errors import UnavailableError
from evalops.store.evidence import RunEvidence


def latest_decision(run: RunEvidence, gate: str) -> DecisionRecord | None:
    names = run.list(f"decisions/{gate}")
    return run.load(f"decisions/{gate}/{names[-1]}", DecisionRecord) if names else None


def record_decision(run: RunEvidence, gate: str, record: DecisionRecord) -> None:
    latest = latest_decision(run, gate)
    is_new = latest.model_copy(update={"at": record.at}) != record if latest else bool(record.approvals)
    if is_new:
        run.save(f"decisions/{gate}/{len(run.list(f'decisions/{gate}')):06}.json", record)


def approvals_behind(run: RunEvidence, record: DecisionRecord) -> list[Approval]:
    approvals = []
    for name in (f"approvals/{uid}.json" for uid in record.approvals):
        if (approval := run.load(name, Approval)) is None:
            raise UnavailableError(f"{run.path}/{name} is missing from the store; restore it from a backup")
        approvals.append(approval)
    return approvals
