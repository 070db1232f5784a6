"""One run on this machine, through the steps that the controller takes on a cluster."""

import asyncio
import sys
import time
from dataclasses import dataclass
from uuid import uuid4

import uvloop

from evalops.api.base import timestamp
from evalops.api.gate_result import GateResult
from evalops.api.plan import Conclusion, Ending, Inputs, Plan, plan_digest
from evalops.api.run import EvalRun
from evalops.cli.progress import progress_bar
from evalops.errors import InputError, UnavailableError
from evalops.facilities import Laptop
from evalops.lifecycle.conclude import conclude
from evalops.lifecycle.ledger import Ledger
from evalops.lifecycle.statuses import (
    final_status,
    gate_result_status,
    pending_gate_result,
    reviewing_status,
    unstarted_verdict,
)
from evalops.manifests.load import Loaded
from evalops.planning.earlier import with_earlier_runs
from evalops.planning.pin import pin
from evalops.planning.resolve import UnresolvedError
from evalops.runner.local import run_locally
from evalops.store.evidence import Evidence, RunEvidence
from evalops.text import printable


@dataclass(frozen=True)
class Options:
    resume: bool = False
    cache: bool = False


@dataclass(frozen=True)
class Ended:
    run: EvalRun
    gate_results: list[GateResult]
    conclusion: Conclusion | None
    bad_input: bool = False


def run_here(loaded: Loaded[EvalRun], inputs: Inputs, evidence: Evidence, options: Options) -> Ended:
    run = _with_uid(loaded.resource, str(uuid4()))
    if run.spec.cancel:
        return _ended(run, None, Ending(phase="Cancelled", reason="Cancelled", message="spec.cancel is set"))
    try:
        inputs = with_earlier_runs(run, inputs, evidence, {})
        if options.resume:
            run = _with_uid(run, _interrupted(run, inputs, evidence) or run.metadata.uid)
        plan = pin(run, inputs, evidence, cached=options.cache)
    except InputError as error:  # the runs before this one keep their output
        unresolved = error if isinstance(error, UnresolvedError) else None
        message = loaded.document.error(unresolved.path if unresolved else (), str(error))
        print(f"error: {printable(str(message))}", file=sys.stderr)
        ending = Ending.failed(unresolved.reason if unresolved else "Invalid", str(error))
        return _ended(run, None, ending, bad_input=not unresolved)
    folder = evidence.run(run.metadata.uid)
    ledger = Ledger(folder, plan)
    laptop = Laptop(loaded.document.path.parent, evidence.store if plan.candidate.cached and options.cache else None)
    try:
        uvloop.run(_run_with_progress(folder, ledger, laptop))
    except KeyboardInterrupt:
        kept = f"{ledger.done:,} of {plan.results:,} results"
        raise UnavailableError(f"{run.name} was interrupted with {kept} stored; --resume goes on from there") from None
    if folder.final_ending(plan) is None and (reviewing := _reviewing(run, plan, folder)):
        return reviewing
    return _ended(run, plan, conclude(evidence, plan))


def _reviewing(run: EvalRun, plan: Plan, folder: RunEvidence) -> Ended | None:
    """None if no answer waits for people."""
    from evalops.reviews.sitting import Sitting

    if (sitting := Sitting(folder, plan)).close_if_due(time.time()):
        return None
    status = reviewing_status(run, plan, "Reviewing", sitting.tally.progress())
    results = [pending_gate_result(run, gate, plan) for gate in run.spec.gate_names()]
    return Ended(run.model_copy(update={"status": status}), results, None)


def _with_uid(run: EvalRun, uid: str) -> EvalRun:
    metadata = run.metadata.model_copy(update={"uid": uid, "creation_timestamp": timestamp()})
    return run.model_copy(update={"metadata": metadata})


def _interrupted(run: EvalRun, inputs: Inputs, evidence: Evidence) -> str | None:
    """The newest run of this name, if it has no verdict and measures the same thing."""
    for uid in evidence.run_uids(run.name)[:1]:
        plan = evidence.run(uid).plan()
        if plan and plan.digest == plan_digest(run.spec, inputs) and evidence.run(uid).conclusion() is None:
            return uid
    return None


async def _run_with_progress(folder: RunEvidence, ledger: Ledger, laptop: Laptop) -> None:
    with progress_bar(ledger.plan.run.name) as show:

        async def follow() -> None:
            while True:
                show(ledger.done, ledger.plan.results, "")
                await asyncio.sleep(0.25)

        following = asyncio.create_task(follow())
        try:
            await run_locally(folder, ledger, laptop)
        finally:
            following.cancel()


def _ended(run: EvalRun, plan: Plan | None, end: Conclusion | Ending, bad_input: bool = False) -> Ended:
    gates = run.spec.gate_names()
    verdicts = end.verdicts if isinstance(end, Conclusion) else [unstarted_verdict(gate, end) for gate in gates]
    results = []
    for verdict in verdicts:
        result = pending_gate_result(run, verdict.gate, plan)
        results.append(result.model_copy(update={"status": gate_result_status(result, verdict)}))
    run = run.model_copy(update={"status": final_status(run, plan, end, results)})
    return Ended(run, results, end if isinstance(end, Conclusion) else None, bad_input)
