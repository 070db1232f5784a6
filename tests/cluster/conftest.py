"""Fixtures for tests on real Kubernetes. CONTRIBUTING.md lists them."""

import secrets
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from tests import model_server as real_model
from tests.cluster import images as image_builder
from tests.cluster import lifecycle, servers
from tests.cluster.kube import Kube
from tests.cluster.machine import UnavailableError, environment, in_ci, locked

HERE = Path(__file__).parent


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(HERE):
            item.add_marker(pytest.mark.cluster)
    # Last, so that the quick tests report first and the cluster's lock is held no longer than needed.
    items.sort(key=lambda item: item.path.is_relative_to(HERE))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """In a parallel run, a disruptive test has the operator to itself."""
    if not (item.get_closest_marker("cluster") and hasattr(item.config, "workerinput")):
        return (yield)
    with locked("operator", shared=not item.get_closest_marker("disruptive")):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and in_ci() and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"A cluster test may not be skipped when CI=true. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def cluster(pytestconfig, tmp_path_factory):
    """The cluster, running this checkout's images and chart, and locked until the tests end."""
    is_worker = hasattr(pytestconfig, "workerinput")
    updated = tmp_path_factory.getbasetemp() / (".." if is_worker else ".") / "cluster-updated"
    with ExitStack() as stack:
        with pytestconfig.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
            stack.enter_context(locked("cluster", shared=is_worker))
            try:
                with locked("update"):  # the first worker updates it for all
                    running = lifecycle.as_left() if updated.exists() else lifecycle.up()
                    updated.touch()
            except UnavailableError as reason:
                pytest.skip(str(reason))
        yield running


@pytest.fixture(autouse=True)
def _aim_at_cluster(cluster, monkeypatch):
    for name, value in environment().items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def images(cluster):
    """The references of the `operator` and `runner` images."""
    return cluster.images


@pytest.fixture(scope="session")
def build_image(cluster):
    """`build_image(context, name, build_args=None)` builds and loads an image, and returns its reference."""
    return partial(image_builder.build_image, cluster.backend)


@pytest.fixture(scope="session")
def system(cluster):
    """kubectl and helm in the operator's namespace."""
    return Kube()


@pytest.fixture
def new_namespace(cluster):
    """Each call gives kubectl and helm in a fresh namespace that enforces `restricted`."""
    made = []

    def make():
        made.append(Kube(f"test-{secrets.token_hex(4)}"))
        made[-1].create_namespace()
        return made[-1]

    yield make
    for kube in made:
        kube.kubectl("delete", "namespace", kube.namespace, "--wait=false", "--ignore-not-found")


@pytest.fixture
def kube(new_namespace):
    """kubectl and helm in this test's own namespace."""
    return new_namespace()


@pytest.fixture
def serve(kube, images):
    """`serve(script, name="server", env=None)` runs Python source as a pod, and returns its PodServer."""
    return partial(servers.serve, kube, images["runner"])


@pytest.fixture(scope="session")
def pod_model_server(cluster):
    """The base URL, ending in /v1, at which pods reach the real model."""
    try:
        address, prefix = cluster.backend.host()
    except UnavailableError as reason:
        pytest.skip(str(reason))
    with real_model.serving(address, prefix) as url:
        yield url
