"""The chart's alert rules, evaluated by Prometheus's own tool."""

import re
import shutil
import subprocess
import time

import pytest
import yaml

from tests.project import ROOT

RULES = ROOT / "charts/evalops/files/monitor-alerts.yaml"


def firing(folder, namespace, scrape, earlier=None):
    """The alerts that fire once a scrape has stood for 40 minutes, after `earlier` stood for two hours."""
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed; it comes with Prometheus")
    before, now = (
        dict(re.findall(rf'^(evalops_monitor_\S+"{namespace}"\S*) (\S+)$', text, re.MULTILINE))
        for text in (earlier or scrape, scrape)
    )
    assert now, "the scrape has no monitor of this namespace"

    def value(series, samples):  # promtool's clock starts at zero
        return f"{float(samples[series]) - (time.time() - 9600 if 'timestamp' in series else 0):f}"

    series = [{"series": name, "values": f"{value(name, before)}+0x119 {value(name, now)}+0x40"} for name in now]
    # It prints what it found only where that is not what was expected.
    asked = {"expr": 'ALERTS{alertstate="firing"} or vector(1)', "eval_time": "160m", "exp_samples": []}
    test = {
        "rule_files": [str(RULES)],
        "tests": [{"interval": "1m", "input_series": series, "promql_expr_test": [asked]}],
    }
    (folder / "alerts.yaml").write_text(yaml.safe_dump(test))
    done = subprocess.run(["promtool", "test", "rules", folder / "alerts.yaml"], capture_output=True, text=True)
    printed = done.stdout + done.stderr
    assert "got:" in printed, printed
    return set(re.findall(r'alertname="EvalopsMonitor(\w+)"', printed))
