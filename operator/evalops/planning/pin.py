"""Freezes a run: its plan and each shard's work list go into the store, and nothing later reaches them."""

import secrets
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import NamedTuple

import msgspec

from evalops.api.base import timestamp
from evalops.api.fields import RISKS
from evalops.api.plan import Candidate, Inputs, Plan, plan_digest
from evalops.api.records import Work, case_key
from evalops.api.run import EvalRun, EvalRunSpec
from evalops.datasets.contamination import is_contaminated
from evalops.errors import InputError
from evalops.open_files import allow_many_open_files
from evalops.planning.work import Workload
from evalops.store.attempts import Attempts
from evalops.store.evidence import Evidence, RunEvidence
from evalops.store.expiry import EXPIRED
from evalops.store.lines import Spool, read_lines
from evalops.text import shorten

MAX_CONTAMINATED = 1000
RECENT_RUNS = 20
RESULTS_PER_SHARD = 250
DEFAULT_SHARDS = 4
_FAILED_BEFORE = "failed before"
_URGENCY = ("critical", _FAILED_BEFORE, *RISKS[-2::-1])


class Ceiling(NamedTuple):
    """On a run's results."""

    results: int
    advice: str = "lower repeats, or split the datasets"


CEILING = Ceiling(100_000_000)


def pin(run: EvalRun, inputs: Inputs, evidence: Evidence, cached: bool = False, ceiling: Ceiling = CEILING) -> Plan:
    """Blocks. A run that is pinned already keeps its plan. Raises InputError if the run can never start."""
    folder = evidence.run(run.metadata.uid)
    if plan := folder.plan():
        return plan
    with ExitStack() as stack:
        workload = Workload(run.spec, inputs, evidence, stack)
        urgency_of = _urgency(run.spec, inputs, evidence)
        queues = {urgency: stack.enter_context(Spool()) for urgency in _URGENCY}
        encode, results = msgspec.json.Encoder().encode, 0
        candidate = _candidate(run, inputs, evidence, cached)
        prompt, contaminated = candidate.target.prompt_text(), list[str]()
        for scope in workload.cases():
            if prompt and len(contaminated) < MAX_CONTAMINATED and is_contaminated(scope.case, scope.purpose, prompt):
                contaminated.append(shorten(f"{scope.dataset}/{scope.case.id}", 80))
            for work in workload.work_of(scope):
                queues[urgency_of(work)].write(encode(work) + b"\n")
                results += 1
            if results > ceiling.results:
                raise InputError(f"a run is limited to {ceiling.results:,} results; {ceiling.advice}")
        if not results:
            hint = "select keeps none" if run.spec.select else "no case of its datasets has the state approved"
            raise InputError(f"the run has no cases: {hint}")
        plan = Plan(
            run=run.metadata.model_copy(update={"annotations": {}}),
            spec=run.spec,
            inputs=inputs,
            candidate=candidate,
            contaminated=contaminated,
            digest=plan_digest(run.spec, inputs),
            started_at=timestamp(),
            results=results,
            work=secrets.token_hex(4),
            shards=min(results, run.spec.execution.shards or min(DEFAULT_SHARDS, -(-results // RESULTS_PER_SHARD))),
        )
        _deal((line for queue in queues.values() for line in read_lines(queue.finish())), plan, folder)
    evidence.index_run(run.name, run.metadata.uid)
    return folder.save_plan(plan.model_copy(update={"earlier_attempts": Attempts(evidence, plan).begin()}))


def _failed_before(inputs: Inputs, evidence: Evidence) -> set[int]:
    """In the baseline, and in the latest run that ended on any of the same datasets."""
    names = inputs.purposes().keys()
    recent = (run for uid in evidence.run_uids()[:RECENT_RUNS] if not (run := evidence.run(uid)).has(EXPIRED))
    related = (run for run in recent if run.ending() and names & run.started_plan().inputs.purposes().keys())
    runs = {next(related, None), inputs.baseline and evidence.run(inputs.baseline.uid)}
    results = (result for run in runs if run for result in run.results(run.started_plan()))
    return {case_key(result.dataset, result.case.id) for result in results if result.outcome == "failed"}


def _urgency(spec: EvalRunSpec, inputs: Inputs, evidence: Evidence) -> Callable[[Work], str]:
    """Critical cases run first, then those that failed before if the run may stop early, then the rest by risk."""
    failed = _failed_before(inputs, evidence) if spec.execution.stop_when_blocked else set()

    def urgency_of(work: Work) -> str:
        if failed and work.case.risk != "critical" and case_key(work.dataset, work.case.id) in failed:
            return _FAILED_BEFORE
        return work.case.risk

    return urgency_of


def _candidate(run: EvalRun, inputs: Inputs, evidence: Evidence, cached: bool) -> Candidate:
    if inputs.rescored is None:
        return Candidate(target=run.spec.target, components=run.spec.components, cached=cached)
    source = evidence.run(inputs.rescored.uid).started_plan().candidate
    if not run.spec.components.items() <= source.components.items():
        raise InputError(
            f"spec.components: the answers of {inputs.rescored.name} came from other components; remove these"
        )
    return source.model_copy(update={"cached": cached or source.cached})


def _deal(lines: Iterable[bytes], plan: Plan, folder: RunEvidence) -> None:
    """One at a time to each shard, so that every shard starts with its urgent cases."""
    allow_many_open_files()
    with ExitStack() as stack:
        hands = [stack.enter_context(Spool()) for _ in range(plan.shards)]
        for seq, line in enumerate(lines):
            hands[seq % plan.shards].write(line)
        for shard, hand in enumerate(hands):
            folder.put_work(plan, shard, hand.finish())
