import os
from pathlib import Path

import pytest

from tests.project import ROOT, Project
from tests.scripted_server import ScriptedServer

pytest_plugins = ["tests.model_server", "tests.s3_server"]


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
