import subprocess
import sys

import pytest

from evalops.cli.main import COMMANDS
from tests.project import evaluation


def test_every_listed_command_has_help_of_its_own(project):
    overview = project.cli("--help").out
    for name in COMMANDS:
        ran = project.cli(name, "--help")
        assert (ran.code, f"evalops {name} [OPTIONS]" in ran.out, f" {name} " in overview) == (0, True, True)


def test_a_command_is_found_after_a_separator_and_a_misspelt_one_is_refused(project):
    project.write("eval.yaml", evaluation([{"input": "q", "expected": "yes", "output": "no"}]))
    assert project.cli("--", "run", "eval.yaml").code == 1
    assert [project.cli(*words).code for words in (["rnu"], ["rnu", "run"])] == [2, 2]


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        (["--help"], {"evalops.api"}),
        (["results", "--help"], {"numpy", "pyarrow", "yaml", "asyncio"}),
        (["apply", "--help"], {"numpy", "evalops.runner"}),
    ],
)
def test_a_command_imports_only_what_it_uses(arguments, unused):
    script = f"import sys, evalops.cli.main as cli; cli.invoke({arguments}); print(*sys.modules, file=sys.stderr)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    assert ("typer" in imported, unused.intersection(imported)) == (True, set())


def test_validate_finds_a_slice_that_no_case_has(project):
    rows = [{"input": "a", "expected": "a"}, {"input": "b", "expected": "b", "metadata": {"Team": "x"}}]
    for key, code in (("Team", 0), ("team", 2)):
        project.write(
            "eval.yaml",
            evaluation([row | {"output": "a"} for row in rows], rules=[{"min": 0.5, "by": f"metadata.{key}"}]),
        )
        ran = project.cli("validate", "eval.yaml")
        assert (ran.code, "which no case has" in ran.err) == (code, bool(code))
