"""What retention leaves of a run, and the legal holds that stop it."""

from evalops.store.evidence import EXPIRED as EXPIRED
from evalops.store.evidence import Evidence, Folder

# They hold no case. With the index, they keep the run's place in history, so no older pass speaks in its stead.
_REMAINS = ("plan.json", "image.json", "ending.json", EXPIRED)


def expire(run: Folder) -> None:
    """The mark comes first and the conclusion goes last, so a run that still has both is done again."""
    run.put(EXPIRED, b"")
    for name in sorted(run.store.walk(run.path), key="conclusion.json".__eq__):
        if name not in _REMAINS:
            run.store.delete(f"{run.path}/{name}")


def set_hold(evidence: Evidence, policy: str, stands: bool) -> None:
    if not stands:
        evidence.store.delete(f"{evidence.path}/holds/{policy}")
    elif not evidence.has(f"holds/{policy}"):
        evidence.put(f"holds/{policy}", b"")


def holds(evidence: Evidence) -> list[str]:
    """The EvalPolicies whose legal hold stands. They may have been deleted since."""
    return evidence.list("holds")
