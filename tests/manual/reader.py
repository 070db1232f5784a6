"""Follows a page of the manual as a reader would. CONTRIBUTING.md has the rules."""

import csv
import json
import re
import shutil
import subprocess
import sys

import psutil

from tests.cluster.machine import poll
from tests.manual import commands, objects
from tests.manual.blocks import blocks
from tests.project import ROOT

_PORT = "8000"  # of an agent that a page starts; the test gives it a free one
_ONLY_PARSED = {"apply", "wait", "approve", "view", "-n"}


class Reader:
    def __init__(self, project, vendor, exit_stack):
        """Every https:// address in a saved file is replaced by `vendor`, a server on loopback."""
        self._project, self._vendor, self._exit_stack = project, vendor, exit_stack
        self._port = "0"
        self._printed = []
        shutil.copytree(ROOT / "examples", project.folder / "examples")

    def follow(self, markdown):
        for block in blocks(markdown):
            try:
                rule = getattr(self, f"_read_{block.language}", None)
                assert rule, f"no rule covers the language {block.language!r}"
                if block.file:
                    text = re.sub(r"https://[^/\s\"]+", self._vendor, block.text)
                    self._project.write(block.file, text.replace(_PORT, self._port))
                rule(block)
            except Exception as error:
                error.add_note(f"in the block at line {block.line}:\n{block.text}")
                raise

    def _read_sh(self, block):
        self._printed = []
        for words, code in commands.commands(block.text):
            if words[0] == "evalops" and not _ONLY_PARSED & set(words):
                self._run(words[1:], code)
            elif words == ["make", "demo"]:
                (demo,) = re.findall(r"/evalops (run \S+);", (ROOT / "Makefile").read_text())
                self._run(demo.split(), 1)
            elif words[0] == "python" and words[2:] == ["&"]:
                self._serve(words[1])
            else:
                commands.check(words, self._project.folder)

    def _run(self, arguments, code):
        if "--submit" in arguments:
            self._label(self._project.folder / arguments[-1])
        ran = self._project.cli(*arguments)
        assert ran.code == code, f"evalops {' '.join(arguments)} exited {ran.code}:\n{ran.out}{ran.err}"
        self._printed += ran.out.splitlines()

    def _label(self, sheet):
        with sheet.open(encoding="utf-8-sig", newline="") as file:
            items = [row["item"] for row in csv.DictReader(file)]
        sheet.write_text(
            "item,label\n" + "".join(f"{item},{('pass', 'fail')[n % 2]}\n" for n, item in enumerate(items))
        )

    def _serve(self, script):
        server = self._exit_stack.enter_context(subprocess.Popen([sys.executable, script], cwd=self._project.folder))
        self._exit_stack.callback(server.kill)

        def listening():
            assert server.poll() is None, f"{script} ended"
            return [each for each in psutil.Process(server.pid).net_connections() if each.status == "LISTEN"]

        self._port = str(poll(listening, f"{script} to listen", 120)[0].laddr.port)

    def _read_text(self, block):
        missing = [line for line in block.text.splitlines() if line not in self._printed]
        assert not missing, "\n".join(["not printed:", *missing, "but:", *self._printed])

    def _read_yaml(self, block):
        objects.validate(block.text)

    def _read_python(self, block):
        code = compile(block.text, "the manual", "exec")
        if not block.file:
            exec(code, {})

    def _read_json(self, block):
        json.loads(block.text)

    def _read_csv(self, block):
        assert block.file, "say what to save it as"
        assert len({len(row) for row in csv.reader(block.text.splitlines())}) == 1

    def _read_dockerfile(self, block):
        """One that extends the runner's image may rely only on what that image has."""
        base = (ROOT / "runner_image/Dockerfile").read_text()
        instructions = [line.split()[0] for line in block.text.splitlines()]
        assert set(instructions) <= {"ARG", "FROM", "USER", "RUN", "COPY"}
        for folder, name in re.findall(r" (/\S+/)(\S+)", block.text):
            assert f"COPY {name} {folder}" in base
        assert block.text.splitlines()[-1] == re.findall(r"^USER .*", base, re.MULTILINE)[-1]
