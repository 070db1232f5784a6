import socket

import pytest

from evalops.facilities import Facilities


@pytest.fixture
def in_pod(monkeypatch):
    """The command line's runner takes itself for a pod's, and so looks for its sidecar on loopback."""

    def facilities(plan, stack, in_pod, laptop):
        return Facilities(plan, stack, True)

    monkeypatch.setattr("evalops.runner.local.Facilities", facilities)
    monkeypatch.setattr("evalops.api.targets.Target.obstacle", lambda self, on_cluster: None)


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]
