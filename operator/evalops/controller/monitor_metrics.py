"""The drift metrics: what each monitor's newest run showed."""

from collections.abc import Iterator

from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from evalops.api.base import moment
from evalops.api.traces import MonitorStatus
from evalops.controller.queue import Key

MAX_MONITORS, MAX_IN_NAMESPACE = 500, 20
_LABELS = ("monitor_namespace", "monitor")  # Prometheus gives `namespace` to the operator's own
_GAUGES = {
    "red": ("red", "1 if a gate of its newest run failed."),
    "unknown": ("unknown", "1 if it has no verdict, as after an empty window."),
    "freshUntil": ("fresh_until_timestamp_seconds", "When its traces become too old. 0 if it has none."),
    "traces": ("traces", "Traces in its window."),
    "passRate": ("pass_rate", "The share of them that passed."),
    "criticalFailures": ("critical_failures", "Critical failures among them."),
    "costPerTrace": ("cost_per_trace", "Their mean cost."),
    "latencyP95": ("latency_p95_seconds", "The 95th percentile of their latency."),
    "feedback": ("feedback", "The mean of users' feedback, from 0 to 1."),
    "judgeAgreement": (
        "judge_agreement",
        "The lowest agreement of its judges with reviewers, or with their calibration.",
    ),
}


class Monitors(Collector):
    def __init__(self) -> None:
        self._seen: dict[Key, MonitorStatus] = {}

    def note(self, key: Key, status: MonitorStatus | None) -> None:
        if status:
            self._seen[key] = status
        else:
            self._seen.pop(key, None)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauges = {
            figure: GaugeMetricFamily(f"evalops_monitor_{name}", text, labels=_LABELS)
            for figure, (name, text) in _GAUGES.items()
        }
        shown: dict[str, int] = {}
        for key, status in sorted(self._seen.items()):
            if shown.get(key.namespace, 0) < MAX_IN_NAMESPACE and sum(shown.values()) < MAX_MONITORS:
                shown[key.namespace] = shown.get(key.namespace, 0) + 1
                states = {state: status.state == state for state in ("red", "unknown")}
                fresh_until = moment(status.fresh_until) if status.fresh_until else 0
                for figure, value in (status.figures | states | {"freshUntil": fresh_until}).items():
                    gauges[figure].add_metric(key, value)
        yield from gauges.values()
        omitted = len(self._seen) - sum(shown.values())
        yield GaugeMetricFamily("evalops_monitors_omitted", "Monitors past the limit, which have no metrics.", omitted)


MONITORS = Monitors()
REGISTRY.register(MONITORS)
