import json

import pytest

from tests.project import evaluation

COMMANDS = [("apply", "eval.yaml"), ("wait", "candidate"), ("results", "candidate", "-n", "team")]


@pytest.fixture(autouse=True)
def _manifests(project, monkeypatch):
    project.write("eval.yaml", evaluation([{"input": "a"}]))
    monkeypatch.setenv("KUBECONFIG", str(project.folder / "config"))


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("config", [None, "", "contexts: [", "- a list", json.dumps({"current-context": "gone"})])
def test_a_missing_or_broken_kubeconfig_is_named(project, command, config):
    if config is not None:
        project.write("config", config)
    ran = project.cli(*command)
    assert ran.code == 2
    assert "no usable kubeconfig" in ran.err
