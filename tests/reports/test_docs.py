import shutil

import pytest

from tests.project import ROOT
from tests.test_docs import blocks, run_commands


@pytest.mark.parametrize("page", ["reports.md", "binder.md"])
def test_the_commands_work(project, page):
    shutil.copytree(ROOT / "examples", project.folder / "examples")
    run_commands(project, blocks(ROOT / "docs" / page, "sh")[0])
