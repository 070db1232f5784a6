"""One pass over an EvalRun: what it knows of the object, and all that it writes to it."""

from dataclasses import dataclass
from typing import get_args

from evalops import metrics
from evalops.api.base import Metadata
from evalops.api.plan import Conclusion, Ending, Plan
from evalops.api.run import EvalRun, EvalRunStatus, FinalPhase
from evalops.api.verdict import Verdict
from evalops.controller.context import Context
from evalops.controller.objects import status_of, unchecked
from evalops.controller.queue import RESYNC_SECONDS, Key
from evalops.controller.runs import gate_results
from evalops.controller.runs.admissions import Admissions
from evalops.controller.runs.restores import with_origin
from evalops.kube.api import Body, Collection
from evalops.lifecycle.statuses import final_status, unstarted_verdict


@dataclass
class Memory:
    """Of an unfinished run, from pass to pass. Losing it costs only time."""

    uid: str
    generation: int = 0
    parsed: EvalRun | None = None
    fault: str | None = None
    is_name_clear: bool = False  # of an earlier run's GateResults
    reported_at: float = 0.0
    failing_since: float | None = None
    excused_until: float = 0.0  # when the run that it waits for may last have been queued


class RunPass:
    def __init__(self, context: Context, queue: Admissions, key: Key, body: Body, memory: Memory) -> None:
        self.context, self.queue, self.key, self.body, self.memory = context, queue, key, body, memory
        self.uid = memory.uid
        self.evidence = context.evidence(key.namespace).run(memory.uid)
        self.status = status_of(body, EvalRunStatus)  # as the pass found it
        self.had_ended = self.has_ended

    @property
    def has_ended(self) -> bool:
        return self.body["status"].get("phase") in get_args(FinalPhase)

    @property
    def run(self) -> EvalRun:
        """Unchecked, unless its spec has been parsed."""
        run = self.memory.parsed or unchecked(EvalRun, self.body | {"status": None})
        return run.model_copy(update={"status": self.status, "metadata": unchecked(Metadata, self.body["metadata"])})

    async def set_finalizers(self, finalizers: list[str]) -> None:
        metadata = {"finalizers": finalizers, "annotations": with_origin(self.body)}
        self.body = await self.context.api.patch(Collection.of(EvalRun), self.body, {"metadata": metadata})

    async def report(self, status: EvalRunStatus) -> None:
        self.body = await self.context.report(EvalRun, self.body, status)

    async def settle(self, plan: Plan | None, end: Conclusion | Ending) -> float:
        if isinstance(end, Conclusion):
            verdicts = {verdict.gate: verdict for verdict in end.verdicts}
        else:
            verdicts = {gate: unstarted_verdict(gate, end) for gate in self.run.spec.gate_names()}
        return await self.show_end(plan, end, verdicts)

    async def show_end(self, plan: Plan | None, end: Conclusion | Ending, verdicts: dict[str, Verdict]) -> float:
        run = self.run
        status = final_status(run, plan, end, await gate_results.publish(self.context, run, plan, verdicts))
        await self.report(status)
        if not self.had_ended:
            _count(status)
        await self.context.accounts.ensure(self.key.namespace, RESYNC_SECONDS)
        return RESYNC_SECONDS

    async def is_intact(self) -> bool:
        """Whether the GateResults still say what the status does. They then outlast the store's content."""
        results = await gate_results.listed(self.context, self.run)
        own = {
            body["spec"]["gate"]: body["status"]["outcome"] for body in results if body["spec"]["runUID"] == self.uid
        }
        is_current = self.status.observed_generation == self.body["metadata"]["generation"]
        return is_current and own == {gate.name: gate.outcome for gate in self.status.gates or ()}


def _count(status: EvalRunStatus) -> None:
    metrics.RUNS_FINISHED.labels(status.phase).inc()
    for gate in status.gates or ():
        metrics.GATE_OUTCOMES.labels(gate.outcome).inc()
    if summary := status.summary:
        for outcome, count in (("passed", summary.passed), ("failed", summary.failed), ("error", summary.errored)):
            metrics.CASES.labels(outcome).inc(count)
