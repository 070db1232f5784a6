"""Each namespace's queue. It is rebuilt from the API server and the store, and decides under one lock."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from typing import get_args
from urllib.parse import urlencode

from evalops.api.base import moment
from evalops.api.fields import seconds
from evalops.api.plan import Plan
from evalops.api.run import EvalRun, FinalPhase
from evalops.controller.context import Context
from evalops.controller.policies.reconciler import read_rules
from evalops.controller.policies.rules import PolicyError, Rules
from evalops.controller.queue import Key
from evalops.controller.runs import progress
from evalops.controller.runs.lineup import MAX_PATIENCE_SECONDS, Ticket, Wait, cost_left, line_up
from evalops.controller.runs.running import STOPPING_SECONDS, allowed_job, has_live_pods
from evalops.errors import InputError, UnavailableError
from evalops.gateway.runs import LiveRun
from evalops.kube.api import Collection
from evalops.lifecycle.quotas import ADMISSION, Admission, Charge, open_account, read_charges, save_charge
from evalops.lifecycle.spending import pays

UNKNOWN_SHARE = 0.01  # of the quota: the charge for a run of unknown cost that has no budget
_RUNS = Collection.of(EvalRun)


def _ticket(plan: Plan, pods: int) -> Ticket:
    execution, budget = plan.spec.execution, plan.spec.budget
    return Ticket(
        plan.run.uid,
        plan.run.name,
        moment(plan.run.creation_timestamp or plan.started_at),
        pods,
        execution.priority,
        min(MAX_PATIENCE_SECONDS, seconds(execution.queue_deadline) / 2),
        ((budget and budget.cost) or 0) if pays(plan) else None,
    )


class Admissions:
    """Of one namespace."""

    def __init__(self, context: Context, namespace: str) -> None:
        self._context, self._namespace = context, namespace
        self._evidence = context.evidence(namespace)
        self._lock = asyncio.Lock()
        self._is_loaded = False
        self._rules, self._rules_from = Rules(), ([("", 0)], 0.0)
        self._queued: dict[str, Ticket] = {}
        self._holders: dict[str, tuple[Ticket, LiveRun]] = {}
        self._leaving: dict[str, asyncio.Task[None]] = {}
        self._charges: dict[str, Charge | None] = {}
        self._answers: dict[str, Wait | None] = {}

    @property
    def has_queue(self) -> bool:
        return bool(self._queued)

    async def admit(self, run: EvalRun, live: LiveRun) -> Wait | None:
        """None once the run has its admission. Raises InputError if it can never have one."""
        async with self._lock:
            await self._read_rules()
            await self._load()
            if live.admission is None:
                if wait := self._consider(run, live):
                    return wait
                await self._read_rules(live=True)  # a watch may lag behind
                if wait := self._consider(run, live):
                    return wait
                await self._grant(live)
            else:
                self._hold(live)
            self._share_cost()
            return None

    async def charge(self, live: LiveRun) -> None:
        """Of a run that has ended, before its end is shown anywhere."""
        plan, ending, admission = live.ledger.plan, live.ledger.ending, live.admission
        if not (ending and admission and admission.cost_quota is not None) or self._charges.get(plan.run.uid):
            return
        meter = await asyncio.to_thread(live.ledger.final_meter)
        amount = meter.spent("cost")
        if meter.is_unknown("cost"):
            budget = plan.spec.budget and plan.spec.budget.cost
            amount = max(amount, budget) if budget else amount + UNKNOWN_SHARE * admission.cost_quota
        charge = Charge(moment(ending.at or plan.started_at), amount)
        await asyncio.to_thread(save_charge, self._evidence, plan.run.uid, charge)
        self._charges[plan.run.uid] = charge

    def release(self, uid: str) -> None:
        """Its place is free once its pods have stopped."""
        if self._queued.pop(uid, None):
            self._decide()
        if uid in self._holders and uid not in self._leaving:
            self._leaving[uid] = asyncio.create_task(self._leave(self._holders[uid][0]))

    def uids(self, name: str) -> list[str]:
        tickets = (*self._queued.values(), *(ticket for ticket, _ in self._holders.values()))
        return [ticket.uid for ticket in tickets if ticket.name == name]

    async def _leave(self, ticket: Ticket) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(STOPPING_SECONDS):
                while self._rules.runs is not None or self._rules.pods is not None:
                    with suppress(UnavailableError):
                        if not await has_live_pods(self._context, Key(self._namespace, ticket.name), ticket.uid):
                            break
                    await asyncio.sleep(0.3)
        del self._holders[ticket.uid], self._leaving[ticket.uid]
        self._share_cost()
        self._decide()

    def _consider(self, run: EvalRun, live: LiveRun) -> Wait | None:
        plan, rules = live.ledger.plan, self._rules
        if rules.fault:
            self._queued.setdefault(plan.run.uid, _ticket(plan, plan.parallelism))
            return Wait("PolicyInvalid", rules.fault)
        execution = rules.granted(plan.spec.execution, plan.shards)
        allowed_job(run, plan, execution, rules, self._context.settings)
        ticket = _ticket(plan, execution.parallelism or plan.shards)
        for quota in rules.costs:
            if ticket.cost is not None and (ticket.cost > quota.amount or not quota.amount):
                advice = "lower budget.cost, or have the quota raised"
                raise PolicyError(f"it cannot fit in the EvalPolicy's quota.cost of {quota.amount:g}; {advice}")
        self._queued[ticket.uid] = ticket
        self._decide(asking=ticket.uid)
        return self._answers[ticket.uid]

    def _decide(self, asking: str | None = None) -> None:
        """Wakes only the runs whose answer changed."""
        before, holders = self._answers, self._held()
        left = cost_left(self._rules, self._charges.values(), holders, time.time())
        self._answers = line_up(self._rules, holders, self._queued.values(), left, time.time())
        for uid, answer in self._answers.items():
            if uid != asking and (uid not in before or answer != before[uid]):
                self._context.wake("EvalRun", Key(self._namespace, self._queued[uid].name))

    def _held(self) -> list[Ticket]:
        return [
            replace(ticket, cost=None if self._charges.get(uid) else max(ticket.cost or 0, live.ledger.cost_so_far()))
            if live.admission and live.admission.cost_quota is not None
            else replace(ticket, cost=None)
            for uid, (ticket, live) in self._holders.items()
        ]

    def _share_cost(self) -> None:
        """Runs with no budget divide what is neither spent nor kept for a budget, so together they cannot pass it."""
        if self._rules.fault:
            return
        held = self._held()
        left = cost_left(self._rules, self._charges.values(), held, time.time())
        metered = [(now, *self._holders[now.uid]) for now in held if now.cost is not None]
        sharing = sum(not ticket.cost for _, ticket, _ in metered)
        for now, ticket, live in metered:
            more = (left or 0) / sharing if not ticket.cost else 0
            live.ledger.limit_cost(None if left is None else (now.cost or 0) + more)

    async def _grant(self, live: LiveRun) -> None:
        plan, rules = live.ledger.plan, self._rules
        execution = rules.granted(plan.spec.execution, plan.shards)
        admission = Admission(
            at=time.time(),
            pods=execution.parallelism or plan.shards,
            deadline=execution.deadline,
            start_deadline=execution.start_deadline,
            cost_quota=min((quota.amount for quota in rules.costs), default=None) if pays(plan) else None,
        )
        try:
            if admission.cost_quota is not None:
                await asyncio.to_thread(open_account, self._evidence, plan.run.uid)
            live.admission = await asyncio.to_thread(live.evidence.save, ADMISSION, admission)
        except UnavailableError:
            self._is_loaded = False  # it may have been stored all the same
            self._context.runs.close(plan.run.uid)
            raise
        self._hold(live)

    def _hold(self, live: LiveRun) -> None:
        plan = live.ledger.plan
        assert live.admission
        self._queued.pop(plan.run.uid, None)
        self._holders[plan.run.uid] = (_ticket(plan, live.admission.pods), live)

    async def _read_rules(self, live: bool = False) -> None:
        seen = self._context.seen["EvalPolicy"].items()
        editions = [sighting.edition for key, sighting in seen if key.namespace == self._namespace]
        if live or editions != self._rules_from[0] or time.time() - self._rules_from[1] > 60:
            self._rules = await read_rules(self._context, self._namespace)
            self._rules_from = (editions, time.time())

    async def _load(self) -> None:
        if self._is_loaded:
            return
        context = self._context
        self._charges |= await asyncio.to_thread(read_charges, self._evidence)
        uncharged = {uid for uid, charge in self._charges.items() if charge is None}
        rest: str | None = ""
        while rest is not None:
            query = urlencode({"limit": 100, "continue": rest})
            page = await context.api.call("GET", f"{_RUNS.path(self._namespace)}?{query}")
            rest = page["metadata"].get("continue") or None
            for body in page["items"]:
                uncharged.discard(body["metadata"]["uid"])
                await self._recall(body["metadata"]["uid"], body["status"])
        for uid in uncharged:  # its EvalRun was removed by force
            if live := await context.runs.open(self._namespace, uid):
                await asyncio.to_thread(live.ledger.end, progress.DELETED)
                await self.charge(live)
                context.runs.close(uid)
        self._is_loaded = True

    async def _recall(self, uid: str, status: dict[str, str]) -> None:
        has_ended = status.get("phase") in get_args(FinalPhase)
        ended_at = moment(status["completedAt"]) if "completedAt" in status else 0
        if has_ended and time.time() - ended_at > STOPPING_SECONDS:
            return
        try:
            live = await self._context.runs.open(self._namespace, uid)
        except (InputError, UnavailableError) as error:
            if status.get("phase") == "Running" and (self._rules.runs or self._rules.pods):
                raise UnavailableError(f"the runs under way cannot be counted: {error}") from None
            return
        if live is None:
            return
        plan = live.ledger.plan
        if live.admission:
            self._hold(live)
        elif not live.ledger.ending:
            self._queued[uid] = _ticket(plan, plan.parallelism)
        self._context.wake("EvalRun", Key(self._namespace, plan.run.name))  # which releases it, if it has gone
