"""The metrics that follow objects. They are worked out at each scrape, so a series goes when its object does."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from evalops.api.run import FinalPhase
from evalops.api.wire import LATENCY_BOUNDS, Calls
from evalops.controller.context import Sighting
from evalops.controller.monitoring.figures import Figures
from evalops.controller.queue import Key
from evalops.metrics import PROVIDER_CALLS, SPENDING

MAX_OBJECTS, MAX_IN_NAMESPACE = 1000, 50  # of each kind
# `tenant`, since Prometheus gives `namespace` to the operator's own.
_TASK, _JUDGE, _MONITOR = ("tenant", "task"), ("tenant", "evaluator"), ("tenant", "monitor")
_GAUGES = {
    "queued_runs": ("Runs in the queue.", ("tenant",)),
    "queue_wait_seconds": ("How long the longest of them has waited.", ("tenant",)),
    "task_pass_rate": ("The pass rate of the task's newest completed run.", _TASK),
    "task_critical_failures": ("That run's critical failures.", _TASK),
    "task_gates_passed": ("1 if that run passed every gate.", _TASK),
    "task_evaluator_pass_rate": ("The share of an evaluator's evaluations in it that passed.", (*_TASK, "evaluator")),
    "task_evaluator_mean": ("The mean of a figure that it reports.", (*_TASK, "evaluator", "metric")),
    "calibration_passed": ("1 if the judge's latest calibration passed.", _JUDGE),
    "calibration_agreement": ("Its agreement with the labels.", _JUDGE),
    "calibration_false_pass_rate": ("The share of bad answers that it did not fail.", _JUDGE),
    "calibration_expiry_timestamp_seconds": ("When it must be calibrated again.", _JUDGE),
    "monitor_red": ("1 if a gate of the monitor's newest run failed.", _MONITOR),
    "monitor_unknown": ("1 if it has no verdict, as after an empty window.", _MONITOR),
    "monitor_fresh_until_timestamp_seconds": ("When its traces become too old. 0 if it has none.", _MONITOR),
    "monitor_traces": ("Traces in its window.", _MONITOR),
    "monitor_pass_rate": ("The share of them that passed.", _MONITOR),
    "monitor_critical_failures": ("Critical failures among them.", _MONITOR),
    "monitor_cost_per_trace": ("Their mean cost.", _MONITOR),
    "monitor_latency_p95_seconds": ("The 95th percentile of their latency.", _MONITOR),
    "monitor_feedback": ("The mean of users' feedback, from 0 to 1.", _MONITOR),
    "monitor_judge_agreement": ("Its judges' lowest agreement with reviewers, or with their calibration.", _MONITOR),
}


class Census(Collector):
    def __init__(self, seen: Mapping[str, Mapping[Key, Sighting]]) -> None:
        self._seen = seen

    def collect(self) -> Iterator[Metric]:
        everywhere = {key.namespace for objects in self._seen.values() for key in objects}
        judges, monitors = (
            [key for key, seen in self._seen[kind].items() if seen.figures.own] for kind in ("Evaluator", "EvalTask")
        )
        tenants = [Key(namespace, "") for namespace in everywhere]
        wanted = [tenants, judges, monitors, list(self._seen["EvalTask"]), list(self._seen["Provider"])]
        tenants, judges, monitors, tasks, providers = shown = list(map(_bounded, wanted))
        for namespace in SPENDING.keys() - everywhere:
            del SPENDING[namespace]
        for key in PROVIDER_CALLS.keys() - self._seen["Provider"].keys():
            del PROVIDER_CALLS[key]

        gauges = {name: GaugeMetricFamily(f"evalops_{name}", text, labels=by) for name, (text, by) in _GAUGES.items()}
        figures = [*self._queues(tenants), *self._tasks(tasks)]
        for kind, keys in (("Evaluator", judges), ("EvalTask", monitors)):
            figures += ((key, self._seen[kind][key].figures.own) for key in keys)
        for labels, values in figures:
            for name, value in values.items():
                gauges[name].add_metric(labels, value)
        yield from gauges.values()
        yield self._runs()
        yield from _spending(tenants)
        yield from _calls(providers)
        omitted = sum(map(len, wanted)) - sum(map(len, shown))
        yield GaugeMetricFamily("evalops_objects_omitted", "Objects past the limits, which have no series.", omitted)

    def _runs(self) -> Metric:
        phases = Counter(dict.fromkeys(("Pending", "Queued", "Running", "Reviewing", *get_args(FinalPhase)), 0))
        phases.update(seen.phase for seen in self._seen["EvalRun"].values())
        family = GaugeMetricFamily("evalops_runs", "EvalRuns in the cluster.", labels=["phase"])
        for phase, count in phases.items():
            family.add_metric([phase], count)
        return family

    def _queues(self, tenants: list[Key]) -> Iterator[tuple[tuple[str, ...], dict[str, float]]]:
        waits: dict[str, list[float]] = {key.namespace: [] for key in tenants}
        for key, seen in self._seen["EvalRun"].items():
            if seen.phase == "Queued" and key.namespace in waits:
                waits[key.namespace].append(time.time() - (seen.figures.since or time.time()))
        for tenant, waited in waits.items():
            yield (tenant,), {"queued_runs": len(waited), "queue_wait_seconds": max(waited, default=0)}

    def _tasks(self, tasks: list[Key]) -> Iterator[tuple[tuple[str, ...], dict[str, float]]]:
        runs = sorted(self._seen["EvalRun"].items(), key=lambda item: item[1].figures.since)
        newest: dict[tuple[str, str | None], Figures] = {
            (key.namespace, seen.figures.task): seen.figures for key, seen in runs
        }
        for key in tasks:
            if figures := newest.get((key.namespace, self._seen["EvalTask"][key].metadata.uid)):
                yield key, figures.own
                yield from (((*key, *labels), scores) for labels, scores in figures.parts.items())


def _bounded(keys: list[Key]) -> list[Key]:
    """Each namespace's first, then each one's second, so that none can crowd out another."""
    taken: Counter[str] = Counter()
    ranked = []
    for key in sorted(keys):
        taken[key.namespace] += 1
        ranked.append((taken[key.namespace], key))
    return [key for rank, key in sorted(ranked)[:MAX_OBJECTS] if rank <= MAX_IN_NAMESPACE]


def _spending(tenants: list[Key]) -> Iterator[Metric]:
    tokens = CounterMetricFamily("evalops_tokens", "Tokens of the runs that ended.", labels=["tenant", "direction"])
    cost = CounterMetricFamily("evalops_cost", "Their cost, in the currency of the prices.", labels=["tenant"])
    for tenant, _ in tenants:
        spent = SPENDING.get(tenant, Counter())
        cost.add_metric([tenant], spent["cost"])
        for direction in ("input", "output"):
            tokens.add_metric([tenant, direction], spent[direction])
    yield from (tokens, cost)


def _calls(providers: list[Key]) -> Iterator[Metric]:
    labels = ["tenant", "provider"]
    counts = CounterMetricFamily("evalops_provider_calls", "Calls, with each retry.", labels=[*labels, "result"])
    latency = HistogramMetricFamily("evalops_provider_latency_seconds", "Of answered calls.", labels=labels)
    for key in providers:
        calls = PROVIDER_CALLS.get(key) or Calls()
        results = {"answered": sum(calls.answered), "throttled": calls.throttled, "failed": calls.failed}
        for result, count in results.items():
            counts.add_metric([*key, result], count)
        bounds = [*map(str, LATENCY_BOUNDS), "+Inf"]
        latency.add_metric(key, list(zip(bounds, accumulate(calls.answered), strict=True)), calls.seconds)
    yield from (counts, latency)
