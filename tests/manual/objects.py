"""Validates the manual's YAML: whole objects, and fragments that say where they belong."""

import functools
import re
import subprocess

import yaml

from evalops.api.kinds import KINDS
from tests.programs import require
from tests.project import ROOT, manifest

CHART = ROOT / "charts/evalops"

# The least that each spec needs. A fragment is laid over it.
SPECS = {
    "Dataset": {"source": {"file": "cases.csv"}},
    "EvalPolicy": {},
    "EvalRun": {"datasets": ["cases"], "evaluators": ["check"], "target": {"recorded": {}}},
    "Evaluator": {},
    "Gate": {"rules": [{"name": "accuracy", "metric": "passRate", "min": 1}]},
    "Provider": {"protocol": "http", "url": "https://agent.example"},
}


def offline(program, *arguments, stdin=""):
    """Runs helm or kubectl with no cluster to reach."""
    command = [require(program), *map(str, arguments)]
    environment = {"KUBECONFIG": "/dev/null", "PATH": ""}
    done = subprocess.run(command, input=stdin, env=environment, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def render(values="", *options):
    images = ("--set=operator.image=operator", "--set=runner.image=runner")
    return offline("helm", "template", "evalops", CHART, "--values=-", *images, *options, stdin=values)


@functools.cache
def whole_chart():
    return render("promotionPolicy: {enabled: true}")


def validate(text):
    place = re.match(r"# In (?:an?|the) (\w+)'s (\w+):\n", text)
    for body in yaml.safe_load_all(text):
        match place and place.groups():
            case None:
                assert "kind" in body, "a fragment must begin with a comment such as: # In a Gate's spec:"
                KINDS[body["kind"]].model_validate(body, by_name=False)
            case ("chart", "values"):
                render(yaml.safe_dump(body))
            case ("Deployment", "metadata"):
                assert body.keys() <= {"labels", "annotations"}
                assert [key for keys in body.values() for key in keys if key not in whole_chart()] == []
            case (kind, "spec"):
                KINDS[kind].model_validate(manifest(kind, "example", **SPECS[kind] | body), by_name=False)
            case _:
                raise AssertionError(f"no rule covers {place[0]}")
