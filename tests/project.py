"""A user's folder of manifests, and the command line run on it."""

import contextlib
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

ROOT = Path(__file__).parent.parent


def manifest(kind, name, /, **spec):
    return {"apiVersion": "evalops.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def evaluation(rows, checks=({"type": "equals"},), rules=({"min": 1},), **run):
    """Dataset `cases`, Evaluator `check`, Gate `release` and EvalRun `candidate`, which scores recorded outputs."""
    named = [{"name": f"rule-{n}", "metric": "passRate", **rule} for n, rule in enumerate(rules)]
    run = {"datasets": ["cases"], "evaluators": ["check"], "gates": ["release"], "target": {"recorded": {}}, **run}
    return [
        manifest("Dataset", "cases", source={"inline": list(rows)}),
        manifest("Evaluator", "check", checks=list(checks)),
        manifest("Gate", "release", rules=named),
        manifest("EvalRun", "candidate", **run),
    ]


@dataclass
class Ran:
    code: int
    out: str
    err: str

    def get(self, kind, name=None):
        """An object from the output of `-o json`."""
        assert self.out, self.err
        items = json.loads(self.out)["items"]
        return next(item for item in items if item["kind"] == kind and name in (None, item["metadata"]["name"]))

    @property
    def status(self):
        return self.get("EvalRun")["status"]

    @property
    def verdict(self):
        return self.get("GateResult")["status"]


class Project:
    def __init__(self, folder, capture):
        self.folder = folder
        self._capture = capture

    def write(self, name, content):
        """Text, bytes or a list of manifests."""
        if isinstance(content, list):
            content = yaml.safe_dump_all(content, allow_unicode=True, sort_keys=False)
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def cli(self, *arguments):
        """Runs `evalops` in this process, which saves a start-up a test."""
        from evalops.cli.main import invoke

        self._capture.readouterr()
        with contextlib.chdir(self.folder):
            code = invoke([str(argument) for argument in arguments])
        return Ran(code, *self._capture.readouterr())

    def run(self, manifests, *options):
        return self.cli("run", self.write("eval.yaml", list(manifests)).name, "-o", "json", *options)

    def run_with_few_files(self):
        """`evalops run eval.yaml`, from a shell that allows 64 open files."""
        command = ["sh", "-c", 'ulimit -Sn 64 && exec "$0" run eval.yaml', Path(sys.executable).with_name("evalops")]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def results(self, run="candidate", *options):
        ran = self.cli("results", run, *options)
        assert ran.code == 0, ran.err
        return [json.loads(line) for line in ran.out.split("\n") if line]
