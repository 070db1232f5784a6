import socket

import pytest

from tests.project import evaluation
from tests.scripted_server import refuse
from tests.targets.live import HELLO, ending, only, run_on


def container(port, **spec):
    return {"container": {"image": "agent:1", "port": port, **spec}}


def port_of(server):
    return int(server.url.rpartition(":")[2])


def test_a_laptop_refuses_it_with_advice(project, server):
    ran = project.run(evaluation(HELLO, target=container(port_of(server))))
    assert ran.code in (2, 3)
    assert "only on a cluster" in ran.out + ran.err
    assert server.calls == []


def test_only_providers_that_allow_it_are_given(project, server):
    ran = run_on(project, server.provider(), container(port_of(server), providers=["llm"]))
    assert ran.code == 2
    assert "allowContainers" in ran.err


def test_cases_wait_until_it_is_ready_and_its_key_is_kept_nowhere(project, server, in_pod, monkeypatch):
    monkeypatch.setenv("EVALOPS_CREDENTIAL_LLM", "sk-0123456789abcdef")
    server.replies(refuse(503), refuse(503), {}, {"output": "sk-0123456789abcdef"})
    provider = server.provider(allowContainers=True, credential={"env": "EVALOPS_CREDENTIAL_LLM"})
    run_on(project, provider, container(port_of(server), readyPath="/ready", path="/chat", providers=["llm"]))
    assert [call.request.path for call in server.calls] == ["/ready"] * 3 + ["/chat"]
    assert "Authorization" not in server.calls[-1].request.headers
    assert only(project)["output"] == "[credential]"


@pytest.mark.parametrize("spec", [{}, {"readyPath": "/ready"}])
def test_one_that_never_starts_fails_the_run(project, in_pod, spec):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        target = container(deaf.getsockname()[1], **spec)
        ran = project.run(evaluation(HELLO, target=target, execution={"startDeadline": "200ms"}))
    assert ending(ran).startswith("TargetNotReady")
