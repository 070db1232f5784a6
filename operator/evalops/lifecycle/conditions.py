"""Conditions as kstatus reads them. An object is in exactly one of three states."""

from dataclasses import dataclass
from typing import Any, Literal

from evalops.api.base import Condition, Status, timestamp
from evalops.text import shorten

MAX_MESSAGE = 1000


@dataclass(frozen=True)
class Health:
    state: Literal["Ready", "Reconciling", "Stalled"]
    reason: str
    message: str

    def fields(self, generation: int, previous: Status) -> dict[str, Any]:
        """The fields that every status has. Ready is always there, since kstatus reads its absence as success."""
        statuses: dict[str, Literal["True", "False"]] = {"Ready": "False", self.state: "True"}
        conditions = []
        for kind, status in statuses.items():
            before = previous.condition(kind)
            conditions.append(
                Condition(
                    type=kind,
                    status=status,
                    reason=self.reason,
                    message=shorten(self.message, MAX_MESSAGE),
                    observed_generation=generation,
                    last_transition_time=before.last_transition_time
                    if before and before.status == status
                    else timestamp(),
                )
            )
        return {"observed_generation": generation, "conditions": conditions}


def health_of(status: Status) -> Health | None:
    ready = status.condition("Ready")
    if ready is None:
        return None
    state: Any = next((state for state in ("Stalled", "Ready") if status.holds(state)), "Reconciling")
    return Health(state, ready.reason, ready.message)
