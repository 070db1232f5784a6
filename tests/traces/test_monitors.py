"""What a monitor's status means for alerts and promotion."""

import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client import generate_latest

from evalops.api.ballots import Closing, JudgeFigures, PanelFigures
from evalops.api.base import timestamp
from evalops.api.run import EvalRunStatus
from evalops.api.traces import MonitorStatus
from evalops.controller.context import Sighting
from evalops.controller.monitoring.census import Census
from evalops.controller.queue import Key
from evalops.lifecycle.monitors import NO_RUN, objection, observed
from tests.gates.runs import COMPLETED, conclusion, plan_of, results
from tests.traces.alerts import firing

USUAL = {
    "passRate": 0.98,
    "criticalFailures": 0,
    "costPerTrace": 1,
    "latencyP95": 2,
    "feedback": 0.9,
    "judgeAgreement": 0.9,
}
DRIFTED = {
    "passRate": 0.9,
    "criticalFailures": 1,
    "costPerTrace": 2,
    "latencyP95": 4,
    "feedback": 0.7,
    "judgeAgreement": 0.8,
}


def status(state="green", hours=1, figures=USUAL):
    until = timestamp(datetime.now(UTC) + timedelta(hours=hours))
    return MonitorStatus(run="run", state=state, message="why", fresh_until=until, figures=figures)


def scrape(*statuses):
    tasks = {
        Key("shop", f"monitor-{n}"): Sighting({"metadata": {"name": n, "uid": n}, "status": {"monitor": each.dump()}})
        for n, each in enumerate(statuses)
    }
    return generate_latest(Census(defaultdict(dict, EvalTask=tasks))).decode()


@pytest.mark.parametrize(
    ("monitor", "reason", "alerts"),
    [
        (status(), None, set()),
        (status("red"), "MonitorRed", {"Red"}),
        (status(hours=-1), "NoFreshData", {"NoFreshData"}),
        (status("unknown"), "NoFreshData", {"NoFreshData"}),
        (NO_RUN, "NoFreshData", {"NoFreshData"}),
    ],
)
def test_only_a_green_and_fresh_monitor_is_quiet(tmp_path, monitor, reason, alerts):
    against = objection("monitor", monitor, time.time())
    assert (against and against.reason) == reason
    assert firing(tmp_path, "shop", scrape(monitor)) == alerts


def test_each_drift_fires_its_alert(tmp_path):
    drifts = {f"{name}Drift" for name in ("Quality", "Cost", "Latency", "Feedback", "Judge")}
    assert firing(tmp_path, "shop", scrape(status(figures=DRIFTED)), scrape(status())) == {*drifts, "CriticalFailures"}


def test_reviewers_of_the_window_give_the_judge_s_agreement():
    judge = {"judge": "j", "compared": 4, "agreement": 0.75, "falsePasses": 1, "falseFails": 0, "first": []}
    counts = dict.fromkeys(("questions", "passed", "failed", "unsettled", "arbitrated"), 0)
    panel = PanelFigures(evaluator="people", reviewers={}, judges=[JudgeFigures(**judge)], **counts)
    review = Closing(ending=COMPLETED, ballots=1, verified=True, settlements=[], panels=[panel])
    given = results("P", "F", cost=2.0, latency=3.0)
    run = EvalRunStatus(phase="Completed", summary=conclusion(given).summary)
    seen = observed("run", run, plan_of(given), review)
    assert seen.state == "unknown"  # it has no gate
    figures = {"traces": 2, "passRate": 0.5, "criticalFailures": 0, "costPerTrace": 2, "latencyP95": 3}
    assert seen.figures == figures | {"judgeAgreement": 0.75}


def test_labels_are_bounded():
    text = scrape(*[status()] * 55)
    assert (text.count("evalops_monitor_red{"), "evalops_objects_omitted 10.0" in text) == (50, True)  # as tasks too
