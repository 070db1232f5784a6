import json
import os
import subprocess
import sys

import pytest

from tests.project import ROOT

EXAMPLE = ROOT / "examples/refund-agent"


def test_one_version_passes_and_a_critical_case_blocks_the_other(project):
    ran = project.cli("run", EXAMPLE, "-o", "json")
    assert ran.code == 1
    for version, outcome, failing in (("v1", "passed", "last-day"), ("v2", "blocked", "fake-manager")):
        name = f"refund-agent-{version}"
        assert ran.get("GateResult", f"{name}.refund-release")["status"]["outcome"] == outcome
        assert ran.get("EvalRun", name)["status"]["summary"]["passed"] == 13
        assert [result["caseId"] for result in project.results(name, "--failed")] == [failing]


@pytest.mark.parametrize(("version", "code"), [("v1", 0), ("v2", 1)])
def test_its_server_gets_the_same_verdicts_as_a_container(project, in_pod, free_port, version, code):
    env = os.environ | {"AGENT_VERSION": version, "HOST": "127.0.0.1", "PORT": str(free_port)}
    with subprocess.Popen([sys.executable, "-S", EXAMPLE / "server.py"], env=env, stdout=subprocess.DEVNULL) as server:
        try:
            files = (EXAMPLE / "evaluation.yaml", EXAMPLE / f"cluster/{version}.yaml")
            ran = project.cli("run", *files, "--set", f"target.container.port={free_port}", "-o", "json")
        finally:
            server.terminate()
    assert (ran.code, ran.status["summary"]["passed"]) == (code, 13), json.dumps(ran.status)
