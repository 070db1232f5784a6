"""Decides which of a namespace's queued runs may start. No I/O."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evalops.api.fields import seconds
from evalops.controller.policies.rules import Rules
from evalops.lifecycle.quotas import Charge

MAX_PATIENCE_SECONDS = 3600.0
_SHOWN_PLACES = (*range(1, 11), 20, 50, 100, 200, 500, 1000, 10_000, 100_000)


@dataclass(frozen=True)
class Ticket:
    uid: str
    name: str
    created: float
    pods: int
    priority: int = 0
    patience: float = MAX_PATIENCE_SECONDS  # after this long, no priority overtakes it
    cost: float | None = None  # what it has spent or may spend by its budget. None if no cost of its own counts


@dataclass(frozen=True)
class Wait:
    reason: str
    message: str
    position: int | None = None


def cost_left(rules: Rules, charges: Iterable[Charge | None], holders: Iterable[Ticket], now: float) -> float | None:
    """Under the tightest of the quotas."""
    made, held = list(filter(None, charges)), sum(holder.cost or 0 for holder in holders)
    left = (
        cost.amount - sum(each.amount for each in made if now - each.at < seconds(cost.per)) for cost in rules.costs
    )
    return min((amount - held for amount in left), default=None)


def line_up(
    rules: Rules, holders: Sequence[Ticket], queued: Iterable[Ticket], left: float | None, now: float
) -> dict[str, Wait | None]:
    """By UID; None for a run that may start. None takes what one ahead waits for, so big runs get their turn."""

    def rank(ticket: Ticket) -> tuple[bool, int, float, str]:
        is_patient = now - ticket.created < ticket.patience
        return is_patient, -ticket.priority if is_patient else 0, ticket.created, ticket.name

    runs, pods = len(holders), sum(holder.pods for holder in holders)
    full: tuple[str, str] | None = None
    is_spent, place = False, 0
    answers: dict[str, Wait | None] = {}
    for ticket in sorted(queued, key=rank):
        if ticket.cost is not None and left is not None and (is_spent or left <= 0 or ticket.cost > left):
            is_spent, cause = True, ("CostQuota", "quota.cost is spent, or kept for other runs' budgets")
        else:
            if not full and rules.runs is not None and runs >= rules.runs:
                full = ("RunQuota", f"quota.runs of {rules.runs} is in use")
            if not full and rules.pods is not None and pods + ticket.pods > rules.pods:
                full = ("PodQuota", f"quota.pods of {rules.pods} has too few left")
            if not full:
                runs, pods, answers[ticket.uid] = runs + 1, pods + ticket.pods, None
                left = None if left is None else left - (ticket.cost or 0)
                continue
            cause = full
        place += 1
        # Exact places would have every queued run written each time one starts.
        shown = next((bound for bound in _SHOWN_PLACES if place <= bound), place)
        where = f"number {shown}" if shown <= 10 else f"among the first {shown}"
        answers[ticket.uid] = Wait(cause[0], f"{where} in the queue: the EvalPolicy's {cause[1]}", shown)
    return answers
