"""The package works away from the checkout, with nothing but what it declares."""

import shutil
import subprocess
import sys

import pytest

from tests.project import ROOT


def call(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def succeed(*command):
    done = call(*command)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    venv = tmp_path_factory.mktemp("venv")
    succeed(sys.executable, "-m", "venv", venv)
    return venv / "bin"


def from_a_wheel(folder):
    succeed(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def from_git(_folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a Git checkout")
    return f"git+file://{ROOT}"


@pytest.mark.parametrize("source", [from_a_wheel, from_git])
def test_an_installed_copy_runs_the_examples(installed, tmp_path, source):
    succeed(installed / "pip", "uninstall", "--yes", "evalops-operator")
    succeed(installed / "pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", source(tmp_path))
    for command, example in (("evalops", "refund-agent"), ("kubectl-evalops", "refund-recorded")):
        shutil.copytree(ROOT / "examples" / example, tmp_path / example)
        ran = call(installed / command, "run", example, cwd=tmp_path)
        assert (ran.returncode, ran.stderr) == (1, "")
        assert (ran.stdout.count(": PASSED"), ran.stdout.count(": BLOCKED")) == (1, 1)
    assert "kind: CustomResourceDefinition" in call(installed / "evalops", "crds", cwd=tmp_path).stdout
