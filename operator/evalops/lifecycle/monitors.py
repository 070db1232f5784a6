"""A monitor is an EvalTask over a window of traces. What its runs show, and what that means for a promotion."""

from datetime import UTC, datetime

from evalops.api.ballots import Closing
from evalops.api.base import moment, timestamp
from evalops.api.plan import Plan
from evalops.api.promotion import Answer
from evalops.api.run import EvalRunStatus
from evalops.api.traces import MonitorStatus

NO_RUN = MonitorStatus(state="unknown", message="no run of its current inputs has ended")


def fresh_until(plan: Plan) -> str | None:
    """None for a run that took no window."""
    ends = [dataset.window.fresh_until for dataset in plan.inputs.datasets if dataset.window]
    return timestamp(datetime.fromtimestamp(min(ends), UTC)) if ends else None


def _agreement(plan: Plan, review: Closing | None) -> float | None:
    """The least of its judges': with reviewers of this window if it had any, else with the calibration's labels."""
    judges = {each.name: each.calibration.agreement for each in plan.inputs.evaluators if each.calibration}
    reviewed = [judge for panel in (review.panels if review else ()) for judge in panel.judges]
    judges |= {each.judge: each.agreement for each in sorted(reviewed, key=lambda each: -each.agreement)}
    return min(judges.values(), default=None)


def _figures(plan: Plan, run: EvalRunStatus, review: Closing | None) -> dict[str, int | float]:
    if (summary := run.summary) is None:
        return {}
    windows = (dataset.window for dataset in plan.inputs.datasets if dataset.window)
    figures = {
        "traces": summary.cases,
        "passRate": summary.pass_rate.value,
        "criticalFailures": summary.critical_failures,
        "costPerTrace": summary.metrics["cost"] / summary.results if "cost" in summary.metrics else None,
        "latencyP95": summary.metrics.get("latencyP95"),
        "feedback": min((window.feedback for window in windows if window.feedback is not None), default=None),
        "judgeAgreement": _agreement(plan, review),
    }
    return {name: value for name, value in figures.items() if value is not None}


def observed(name: str, run: EvalRunStatus, plan: Plan | None, review: Closing | None) -> MonitorStatus:
    """Of a run that has ended. An Approval accepts a release, and does not make production healthy."""
    outcomes = {gate.outcome for gate in run.gates or ()}
    ready = run.condition("Ready")
    is_green = plan is not None and run.phase == "Completed" and outcomes == {"passed"}
    return MonitorStatus(
        run=name,
        state="red" if outcomes & {"blocked", "approvalRequired"} else "green" if is_green else "unknown",
        message=ready.message if ready else "",
        fresh_until=fresh_until(plan) if plan else None,
        figures=_figures(plan, run, review) if plan else {"traces": 0},
    )


def objection(name: str, monitor: MonitorStatus | None, now: float) -> Answer | None:
    """Why this monitor does not let a promotion go on."""
    if monitor is None:
        message = f"there is no EvalTask {name} whose current inputs are ready and have a Dataset with source.traces"
        return Answer(reason="NoFreshData", message=message)
    if monitor.state == "red":
        return Answer(reason="MonitorRed", message=f"monitor {name} is red: {monitor.message}", run=monitor.run)
    if monitor.state != "green" or monitor.fresh_until is None:
        message = f"monitor {name} cannot vouch for production: {monitor.message}"
    elif now > moment(monitor.fresh_until):
        message = f"the traces that monitor {name} last saw were too old at {monitor.fresh_until}; check its schedule"
    else:
        return None
    return Answer(reason="NoFreshData", message=message, run=monitor.run)
