"""The release workflow's steps that need no registry, run as GitHub would run them."""

import os
import subprocess
from pathlib import Path

import yaml

from evalops import __version__
from tests.manual.objects import offline
from tests.programs import require
from tests.project import ROOT

WORKFLOW = yaml.safe_load((ROOT / ".github/workflows/release.yaml").read_text())
STEPS = {step.get("name"): step.get("run") for step in WORKFLOW["jobs"]["publish"]["steps"]}


def step(name, folder, tag=f"v{__version__}", registry="registry.example:5000/team"):
    handed_on = folder / "env"
    handed_on.touch()
    environment = {
        "PATH": f"{Path(require('helm')).parent}:{os.environ['PATH']}",
        "REGISTRY": registry,
        "GITHUB_REF_NAME": tag,
        "GITHUB_ENV": str(handed_on),
        "RUNNER_TEMP": str(folder),
        **dict(line.split("=", 1) for line in handed_on.read_text().splitlines()),
    }
    command = ["bash", "-eo", "pipefail", "-c", STEPS[name]]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)


def test_the_packaged_chart_installs_the_published_images_with_no_values(tmp_path):
    for name in ("Name the release", "Package the chart"):
        done = step(name, tmp_path)
        assert done.returncode == 0, done.stderr
    chart = tmp_path / f"evalops-{__version__}.tgz"
    expected = yaml.safe_load((ROOT / "charts/evalops/values.yaml").read_text())
    rendered = offline("helm", "template", "evalops", chart, "--include-crds")
    for part in ("operator", "runner"):
        expected[part]["image"] = f"registry.example:5000/team/evalops-{part}:{__version__}"
        assert expected[part]["image"] in rendered
    assert yaml.safe_load(offline("helm", "show", "values", chart)) == expected
    assert rendered.count("kind: CustomResourceDefinition") == len(list(ROOT.glob("crds/*.yaml")))


def test_a_tag_of_another_version_or_a_missing_registry_stops_the_release(tmp_path):
    for options, advice in (({"tag": "v99.0.0"}, "set the version to 99.0.0"), ({"registry": ""}, "variable REGISTRY")):
        done = step("Name the release", tmp_path, **options)
        assert (done.returncode, advice in done.stderr) == (1, True)
