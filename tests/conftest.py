import os
from pathlib import Path

import pytest

from tests.project import ROOT, Project
from tests.scripted_server import ScriptedServer

pytest_plugins = ["tests.model_server", "tests.s3_server"]

# Tests that use one of these go to one worker of a parallel run, which then starts or builds it once.
COSTLY = ("model_server", "s3_server", "browser", "installed")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared_data" in item.fixturenames:
            item.add_marker(pytest.mark.public_data)
        groups = ["disruptive"] if item.get_closest_marker("disruptive") else []
        for group in [*groups, *(name for name in COSTLY if name in item.fixturenames)][:1]:
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("EVALOPS_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the public data sets are not at {folder}; set EVALOPS_TEST_DATA")
    return folder.resolve()


@pytest.fixture
def project(tmp_path, capfd):
    return Project(tmp_path, capfd)


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running
