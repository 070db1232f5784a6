"""The operator's Prometheus metrics, as docs/metrics.md lists them. No label takes a value that a user chose."""

from prometheus_client import Counter, Gauge, Histogram

RUNS = Gauge("evalops_runs", "EvalRuns in the cluster.", ["phase"])
RUNS_FINISHED = Counter("evalops_runs_finished", "Runs that ended.", ["phase"])
RESULTS_STORED = Counter("evalops_results_stored", "Results that the gateway stored, as they arrive.")
CASES = Counter("evalops_cases", "Results of the runs that ended.", ["outcome"])
GATE_OUTCOMES = Counter("evalops_gate_outcomes", "Verdicts of the runs that ended.", ["outcome"])
RECONCILES = Counter("evalops_reconciles", "Passes over an object.", ["kind", "result"])
RECONCILE_SECONDS = Histogram("evalops_reconcile_seconds", "The length of a pass over an object.", ["kind"])
WORKER_TASKS = Counter("evalops_worker_tasks", "Tasks given to worker processes.", ["task", "result"])
GATEWAY_REQUESTS = Counter("evalops_gateway_requests", "Requests to the gateway.", ["route", "code"])
