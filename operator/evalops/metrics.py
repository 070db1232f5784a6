"""The operator's counters, as docs/operations.md lists them. controller/census.py adds what follows objects."""

from collections import Counter as Tally
from itertools import product
from typing import get_args

from prometheus_client import Counter, Histogram, disable_created_metrics

from evalops.api.run import FinalPhase
from evalops.api.verdict import FinalOutcome
from evalops.api.wire import Calls

disable_created_metrics()  # type: ignore[no-untyped-call]

RUNS_FINISHED = Counter("evalops_runs_finished", "Runs that ended.", ["phase"])
RUNS_EXPIRED = Counter("evalops_runs_expired", "Runs whose results retention deleted.")
RESULTS_STORED = Counter("evalops_results_stored", "Results that the gateway stored, as they arrive.")
CASES = Counter("evalops_cases", "Results of the runs that ended.", ["outcome"])
GATE_OUTCOMES = Counter("evalops_gate_outcomes", "Verdicts of the runs that ended.", ["outcome"])
RECONCILES = Counter("evalops_reconciles", "Passes over an object.", ["kind", "result"])
RECONCILE_SECONDS = Histogram("evalops_reconcile_seconds", "The length of a pass over an object.", ["kind"])
WORKER_TASKS = Counter("evalops_worker_tasks", "Tasks given to worker processes.", ["task", "result"])
GATEWAY_REQUESTS = Counter("evalops_gateway_requests", "Requests to the gateway.", ["route", "code"])

# Totals that are shown, from zero, for as long as their Provider or their namespace's objects exist.
PROVIDER_CALLS: dict[tuple[str, str], Calls] = {}
SPENDING: dict[str, Tally[str]] = {}


def start_at_zero(kinds: list[str]) -> None:
    """`increase` misses the first event of a series that begins with it."""
    known: dict[Counter, list[tuple[object, ...]]] = {
        RUNS_FINISHED: [get_args(FinalPhase)],
        CASES: [("passed", "failed", "error")],
        GATE_OUTCOMES: [get_args(FinalOutcome)],
        RECONCILES: [tuple(kinds), ("done", "conflict", "error")],
        GATEWAY_REQUESTS: [("results",), (200, 429, 503)],
    }
    for counter, values in known.items():
        for labels in product(*values):
            counter.labels(*labels)
