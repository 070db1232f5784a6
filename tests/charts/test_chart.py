"""The chart as Helm renders it, and its alerts as promtool evaluates them."""

import json

import pytest
import yaml

from tests.cluster.lifecycle import CHART
from tests.cluster.machine import run
from tests.programs import require

CRDS = [f"--api-versions=monitoring.coreos.com/v1/{kind}" for kind in ("ServiceMonitor", "PrometheusRule")]
RULES = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"][0]["rules"]
JUDGE, PROVIDER = 'tenant="a", evaluator="j"', 'tenant="a", provider="p"'

# For each alert: its labels, and series with their values, a minute apart, when it must fire and when it must not.
SCENES = {
    "EvalopsOperatorDown": ({}, {"evalops_watches_stale": ("0 stale", "0x40")}),
    "EvalopsWatchesStale": (
        {},
        {"evalops_watches_stale": ("2x40", "0x35 2 0x4"), "evalops_watches_refused": ("0x40",) * 2},
    ),
    "EvalopsReconcilesFailing": (
        {"kind": "Gate"},
        {
            'evalops_reconciles_total{kind="Gate", result="error"}': ("0+5x40", "0+1x40"),
            'evalops_reconciles_total{kind="Gate", result="done"}': ("0+10x40",) * 2,
        },
    ),
    "EvalopsResultsNotStored": (
        {},
        {'evalops_gateway_requests_total{route="results", code="503"}': ("0+9x40", "0x38 9 9")},
    ),
    "EvalopsGatewayLimiting": ({}, {'evalops_gateway_requests_total{code="429"}': ("0+60x40", "0+1x40")}),
    "EvalopsRunsFailing": (
        {},
        {
            'evalops_runs_finished_total{phase="Failed"}': ("0+1x40",) * 2,
            'evalops_runs_finished_total{phase="Completed"}': ("0x40", "0+2x40"),
        },
    ),
    "EvalopsQueueStuck": ({"tenant": "a"}, {'evalops_queue_wait_seconds{tenant="a"}': ("3000+60x40", "0+60x40")}),
    "EvalopsProviderThrottling": (
        {"tenant": "a", "provider": "p"},
        {
            f'evalops_provider_calls_total{{{PROVIDER}, result="throttled"}}': ("0+50x40", "0+5x40"),
            f'evalops_provider_calls_total{{{PROVIDER}, result="answered"}}': ("0+100x40",) * 2,
        },
    ),
    "EvalopsJudgeUncalibrated": (
        {"tenant": "a", "evaluator": "j"},
        {
            f"evalops_calibration_passed{{{JUDGE}}}": ("1x40",) * 2,
            f"evalops_calibration_expiry_timestamp_seconds{{{JUDGE}}}": ("60x40", "9000x40"),
        },
    ),
    "EvalopsObjectsOmitted": ({}, {"evalops_objects_omitted": ("1x40", "0x40")}),
}


def template(*options):
    return run(
        require("helm"), "template", "evalops", CHART, "--set=operator.image=a,runner.image=b", *options, check=False
    )


def rendered(*options):
    done = template(*options)
    assert done.returncode == 0, done.stderr
    return {
        (each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]): each
        for each in yaml.safe_load_all(done.stdout)
        if each
    }


def test_each_alert_fires_when_it_should_and_only_then(tmp_path):
    tests = []
    for rule in RULES:
        labels, series = SCENES[rule["alert"]]
        summary = rule["annotations"]["summary"]
        for name, value in labels.items():
            summary = summary.replace(f"{{{{ $labels.{name} }}}}", value)
        firing = {"exp_labels": labels | rule["labels"], "exp_annotations": {"summary": summary}}
        for scene, expected in enumerate(([firing], [])):
            inputs = [{"series": name, "values": values[scene]} for name, values in series.items()]
            check = {"eval_time": "40m", "alertname": rule["alert"], "exp_alerts": expected}
            tests.append({"interval": "1m", "input_series": inputs, "alert_rule_test": [check]})
    file = tmp_path / "tests.yaml"
    file.write_text(json.dumps({"rule_files": [str(CHART / "files/alerts.yaml")], "tests": tests}))
    run(require("promtool"), "test", "rules", file)


def test_prometheus_objects_are_made_only_where_their_kinds_exist():
    assert not {kind for kind, *_ in rendered()} & {"ServiceMonitor", "PrometheusRule"}
    objects = rendered(*CRDS, "--set=monitoring.labels.release=stack")
    monitor, service = objects["ServiceMonitor", None, "evalops"], objects["Service", None, "evalops"]
    assert monitor["metadata"]["labels"]["release"] == "stack"
    assert monitor["spec"]["selector"]["matchLabels"] == service["metadata"]["labels"]
    assert monitor["spec"]["endpoints"][0]["port"] in [port["name"] for port in service["spec"]["ports"]]
    assert objects["PrometheusRule", None, "evalops"]["spec"]["groups"][0]["rules"] == RULES
    monitors = objects["PrometheusRule", None, "evalops-monitors"]["spec"]["groups"][0]["rules"]
    assert "EvalopsMonitorRed" in [rule["alert"] for rule in monitors]
    assert json.loads(objects["ConfigMap", None, "evalops-dashboard"]["data"]["evalops.json"])["panels"]


def test_with_named_namespaces_only_what_has_no_namespace_is_granted_everywhere():
    objects = rendered("--set=namespaces={a,b}")
    assert [name for kind, _, name in objects if kind == "ClusterRoleBinding"] == ["evalops-operator"]
    granted = {name for rule in objects["ClusterRole", None, "evalops-operator"]["rules"] for name in rule["resources"]}
    policies = {"validatingadmissionpolicies", "validatingadmissionpolicybindings"}
    assert granted == {"tokenreviews", "subjectaccessreviews", "nodes", "servicecidrs", *policies}
    assert {("RoleBinding", namespace, "evalops-operator") for namespace in "ab"} <= objects.keys()


@pytest.mark.parametrize(
    "mistake", ["admission.enable=false", "workers.count=0", "namespaces={Team_*}", "store.size=20GB"]
)
def test_a_mistaken_value_is_refused_by_name(mistake):
    done = template(f"--set={mistake}")
    assert done.returncode != 0
    assert all(part in done.stderr for part in mistake.partition("=")[0].split("."))
