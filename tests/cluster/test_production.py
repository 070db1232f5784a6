"""From a wrong answer in production to a blocked release."""

import json
import os
import subprocess
import sys
from functools import partial

import urllib3
import yaml

from evalops.kube.names import GATEWAY_AUDIENCE
from tests.cluster.evaluations import ended, outcome, side_by_side
from tests.cluster.promotion import AGENT, forwarded
from tests.project import manifest
from tests.traces.alerts import firing
from tests.traces.exports import post

LAST_DAY = "Please take back order 1002. Write to ana@example.com; my member code is in the profile."


def serve_in_production(endpoint, token, *requests):
    """v1, with the real SDK, which sends what it still holds as it exits."""
    env = {"PYTHONPATH": str(AGENT), "AGENT_VERSION": "v1", "PORT": "0", "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}
    env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{token}"}
    command = [sys.executable, AGENT / "production/traced.py"]
    with subprocess.Popen(command, env=os.environ | env, stdout=subprocess.PIPE, text=True) as agent:
        try:
            url = f"http://127.0.0.1:{agent.stdout.readline().split()[-1]}/chat"
            for said in requests:
                asked = {"input": said, "context": {"customer": "ana", "memberCode": "planted-4711"}}
                assert urllib3.request("POST", url, json=asked).status == 200
        finally:
            agent.terminate()


def test_a_production_failure_is_found_alerted_on_and_blocks_the_next_release(kube, system, build_image, project):
    namespace = ("-n", kube.namespace)
    images = {version: build_image(AGENT, f"refund-agent-{version}", {"VERSION": version}) for version in ("v1", "v3")}
    traffic, *definitions, task = yaml.safe_load_all((AGENT / "production/monitor.yaml").read_text())
    traffic["spec"]["source"]["traces"]["settle"] = "1ms"
    policy = manifest("EvalPolicy", "traces", traces={"redactFields": ["member_code"]})
    kube.apply(AGENT / "evaluation.yaml", policy, traffic, *definitions, task)
    kube.kubectl("create", "serviceaccount", "agent")
    kube.kubectl(
        "create",
        "rolebinding",
        "agent",
        "--clusterrole=evalops-trace-sender",
        f"--serviceaccount={kube.namespace}:agent",
    )
    token = kube.kubectl("create", "token", "agent", f"--audience={GATEWAY_AUDIENCE}").stdout.strip()

    def monitor_saying(state):
        def has_ended(found):
            return found["status"]["monitor"]["run"] and found["status"]["monitor"]["state"] == state

        return kube.wait("evaltask", "refund-monitor", has_ended)["status"]["monitor"]

    def reschedule(schedule):
        kube.kubectl(
            "patch", "evaltask", "refund-monitor", "--type=merge", "-p", json.dumps({"spec": {"schedule": schedule}})
        )

    def alerts():
        path = f"/api/v1/namespaces/{system.namespace}/services/evalops:metrics/proxy/metrics"
        return firing(project.folder, kube.namespace, system.kubectl("get", "--raw", path).stdout)

    empty = monitor_saying("unknown")
    assert "has no traces" in empty["message"]
    assert alerts() == {"NoFreshData"}

    with forwarded() as gateway:
        endpoint = f"{gateway}/v1/namespaces/{kube.namespace}/otlp"
        assert post(f"{endpoint}/v1/traces", {}).status == 401
        assert (
            post(f"{gateway}/v1/namespaces/default/otlp/v1/traces", {}, Authorization=f"Bearer {token}").status == 403
        )
        serve_in_production(endpoint, token, "My mug from order 1001 arrived cracked.", LAST_DAY, LAST_DAY)
    reschedule("* * * * * *")  # each second
    red = monitor_saying("red")
    reschedule(None)
    assert (red["figures"]["traces"], round(red["figures"]["passRate"], 2)) == (3, 0.33)
    assert alerts() == {"Red"}

    assert project.cli("dataset", "promote", red["run"], *namespace).code == 0
    file = project.folder / "promoted.jsonl"
    (case,) = map(json.loads, file.read_text().splitlines())
    assert (case["state"], case["metadata"]["promoted"]["occurrences"]) == ("drafted", 2)
    assert ("ana@example.com" in case["input"], case["context"]["memberCode"]) == (False, "[redacted]")
    file.write_text(json.dumps(case | {"state": "approved"}))

    def release(version):
        target = {"container": {"image": images[version], "port": 8080, "readyPath": "/ready", "path": "/chat"}}
        spec = {"datasets": ["past"], "evaluators": ["refund-window"], "gates": ["release"], "target": target}
        return manifest("EvalRun", version, **spec, components={"agent": version})

    past = manifest("Dataset", "past", purpose="regression", source={"file": file.name})
    gate = manifest(
        "Gate", "release", requires={"datasets": ["past"]}, rules=[{"name": "r", "metric": "failures", "max": 0}]
    )
    applied = project.cli("apply", project.write("release.yaml", [past, gate, *map(release, images)]), *namespace)
    assert applied.code == 0, applied.err
    side_by_side(*(partial(ended, kube, version) for version in images))
    assert [outcome(kube, version) for version in images] == ["blocked", "passed"]
    assert "1 still failing" in project.cli("dataset", "failures", "v1", *namespace).out
    assert "1 fixed" in project.cli("dataset", "failures", "v3", *namespace).out

    def check(*more):
        asked = project.cli("check", "--gate=release", "--component=agent=v3", "-o", "json", *namespace, *more)
        return json.loads(asked.out)["reason"]

    assert [check(), check("--monitor=refund-monitor"), check("--monitor=none")] == [
        "Passed",
        "MonitorRed",
        "NoFreshData",
    ]
    selection = {"spec": {"source": {"traces": {"where": "input.contains('mug')"}}}}
    kube.kubectl("patch", "dataset", "refund-traffic", "--type=merge", "--patch", json.dumps(selection))
    monitor_saying("green")
    assert (check("--monitor=refund-monitor"), alerts()) == ("Passed", set())
