"""The records of a namespace's quotas. They are in the store, so they outlast the operator and the EvalRuns."""

from typing import NamedTuple

from evalops.api.base import Model
from evalops.store.evidence import Evidence

ADMISSION = "admission.json"


class Admission(Model):
    """The terms on which a run left the queue."""

    at: float
    pods: int
    deadline: str
    start_deadline: str
    cost_quota: float | None = None  # if its cost counts against one


class Charge(NamedTuple):
    at: float
    amount: float


def open_account(evidence: Evidence, uid: str) -> None:
    evidence.put(f"charges/{uid}", b"")


def save_charge(evidence: Evidence, uid: str, charge: Charge) -> None:
    """All of it is in the name, so that one listing gives the whole window."""
    evidence.put(f"charges/{uid}_{charge.at:.0f}_{charge.amount:.9f}", b"")


def read_charges(evidence: Evidence) -> dict[str, Charge | None]:
    """By run. None for one that was admitted and has not been charged."""
    charges: dict[str, Charge | None] = {}
    for name in evidence.list("charges"):  # sorted, so a charge follows its account
        uid, *figures = name.split("_")
        charges[uid] = Charge(*map(float, figures)) if figures else None
    return charges
