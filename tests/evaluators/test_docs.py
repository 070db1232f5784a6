import re

import pytest

from tests.project import ROOT


@pytest.mark.parametrize(("page", "objects"), [("evaluators", "3 objects"), ("judges", "1 object")])
def test_the_manifests_in_the_docs_are_valid(project, page, objects):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    ran = project.cli("validate", project.write("docs.yaml", "---\n".join(blocks)))
    assert (ran.code, ran.out) == (0, f"{objects}: valid\n"), ran.err
