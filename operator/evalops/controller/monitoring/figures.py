"""What the metrics need of an object. No I/O."""

from collections import Counter
from dataclasses import dataclass, field

from evalops.api.base import moment
from evalops.kube.api import Body, controller_of

MAX_MEANS = 16  # of a task; scripts choose their names
_SPENT = {
    "input": ("inputTokens", "judgeInputTokens"),
    "output": ("outputTokens", "judgeOutputTokens"),
    "cost": ("cost", "judgeCost"),
}
_MONITOR_GAUGES = {
    "traces": "monitor_traces",
    "passRate": "monitor_pass_rate",
    "criticalFailures": "monitor_critical_failures",
    "costPerTrace": "monitor_cost_per_trace",
    "latencyP95": "monitor_latency_p95_seconds",
    "feedback": "monitor_feedback",
    "judgeAgreement": "monitor_judge_agreement",
}


@dataclass(frozen=True, slots=True)
class Figures:
    """By the name of their gauge."""

    own: dict[str, float] = field(default_factory=dict)
    parts: dict[tuple[str, ...], dict[str, float]] = field(default_factory=dict)  # by their further labels
    since: float = 0  # when a run was queued, or ended
    task: str | None = None  # the UID of a completed run's task


NONE = Figures()


def figures_of(body: Body) -> Figures:
    status = body.get("status", {})
    if calibration := status.get("calibration"):
        return Figures(
            {
                "calibration_passed": calibration["outcome"] == "passed",
                "calibration_agreement": calibration["agreement"],
                "calibration_false_pass_rate": calibration["falsePassRate"],
                "calibration_expiry_timestamp_seconds": moment(calibration["expiresAt"]),
            }
        )
    if monitor := status.get("monitor"):
        return Figures(_of_monitor(monitor))
    if queue := status.get("queue"):
        return Figures(since=moment(queue["since"]))
    if status.get("phase") == "Completed" and "summary" in status and (task := controller_of(body, "EvalTask")):
        own = {
            "task_pass_rate": status["summary"]["passRate"]["value"],
            "task_critical_failures": status["summary"]["criticalFailures"],
            "task_gates_passed": all(gate["outcome"] == "passed" for gate in status.get("gates", ())),
        }
        return Figures(own, _scores(status.get("evaluators", [])), moment(status["completedAt"]), task["uid"])
    return NONE


def _of_monitor(monitor: Body) -> dict[str, float]:
    figures = monitor.get("figures", {})
    return {
        "monitor_red": monitor["state"] == "red",
        "monitor_unknown": monitor["state"] == "unknown",
        "monitor_fresh_until_timestamp_seconds": moment(monitor["freshUntil"]) if "freshUntil" in monitor else 0,
        **{gauge: figures[name] for name, gauge in _MONITOR_GAUGES.items() if name in figures},
    }


def _scores(evaluators: list[Body]) -> dict[tuple[str, ...], dict[str, float]]:
    scores: dict[tuple[str, ...], dict[str, float]] = {
        (each["name"],): {"task_evaluator_pass_rate": each["passed"] / total}
        for each in evaluators
        if (total := each["passed"] + each["failed"] + each["errored"])
    }
    means = [(each["name"], name, mean) for each in evaluators for name, mean in each["metrics"].items()]
    return scores | {(evaluator, name): {"task_evaluator_mean": mean} for evaluator, name, mean in means[:MAX_MEANS]}


def spending_of(run: Body) -> Counter[str]:
    """Of a run that has ended. Recorded answers, and a restored run's, were paid for before."""
    figures = run["status"].get("summary", {}).get("metrics", {})
    if not figures or moment(run["status"]["completedAt"]) < moment(run["metadata"]["creationTimestamp"]):
        return Counter()
    paid = slice("recorded" in run["spec"]["target"], None)
    return Counter({what: sum(max(figures.get(name, 0), 0) for name in names[paid]) for what, names in _SPENT.items()})
