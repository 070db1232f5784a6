"""Splits shell blocks into commands, and checks those that a test cannot run, as they need a cluster or a registry."""

import itertools
import re
import shlex
import string

import typer

from evalops.cli.main import _application
from tests.manual.objects import offline, whole_chart
from tests.project import ROOT

VARIABLES = {
    "COMMIT": "3f2a9c1",
    "IMAGE": "registry.example/agent@sha256:" + "0" * 64,
    "OPENAI_API_KEY": "a-key",
    "REGISTRY": "registry.example/team",
    "TOKEN": "a-token",
}


def commands(block):
    """Each command's words, with the exit code that its line's comment promises."""
    for line in re.sub(r"\\\n|(?<=\|)\n", " ", block).splitlines():
        code = re.search(r"# exits (\d)", line)
        line = re.sub(r"^\w+=\$\((.*)\)$", r"\1", line)
        words = [string.Template(word).substitute(VARIABLES) for word in shlex.split(line, comments=True)]
        assert not {"&&", "||", ";", ">", "<"} & set(words), "write one command a line"
        for is_pipe, command in itertools.groupby(words, lambda word: word == "|"):
            if not is_pipe:
                yield list(command), int(code[1]) if code else 0


def _values(arguments, *options):
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return [value for option, value in itertools.pairwise(words) if option in options]


def _evalops(arguments, _):
    command = typer.main.get_command(_application(arguments))
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    command.make_context("evalops", arguments)


def _kubectl(arguments, folder):
    usage = offline("kubectl", *arguments, "--help")
    assert "kubectl [flags] [options]" not in usage, "kubectl has no such command"
    for path in _values(arguments, "-f", "--patch-file"):
        assert path == "-" or (folder / path).exists(), path
    for role in _values(arguments, "--clusterrole"):
        assert re.search(rf"name: {role}\b(?!-)", whole_chart()), f"the chart has no {role}"


def _helm(arguments, _):
    offline("helm", *arguments, "--help")
    assert arguments[0] in ("install", "upgrade")
    offline("helm", "template", *(word for word in arguments[1:] if word != "--reset-then-reuse-values"))


def _docker(arguments, _):
    if arguments[0] == "push":
        assert len(arguments) == 2
        return
    assert arguments[0] == "build"
    context = ROOT / arguments[-1]
    (dockerfile,) = [ROOT / path for path in _values(arguments, "-f")] or [context / "Dockerfile"]
    declared = re.findall(r"^ARG (\w+)", dockerfile.read_text(), re.MULTILINE)
    assert context.is_dir()
    assert {pair.partition("=")[0] for pair in _values(arguments, "--build-arg")} <= set(declared)


def _make(arguments, _):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert [word for word in arguments if "=" not in word and word not in targets] == []


def _source(arguments, _):
    assert arguments in ([".venv/bin/activate"], [".cluster/env"]), "make writes no such file"


def _export(arguments, _):
    from opentelemetry.sdk import environment_variables

    assert all(hasattr(environment_variables, pair.partition("=")[0]) for pair in arguments)


def _python(arguments, _):
    assert arguments[:2] == ["-m", "benchmarks"]
    assert all((ROOT / f"benchmarks/{name}.py").exists() for name in arguments[2:3])


def _tr(arguments, _):
    offline("tr", *arguments)


_CHECKS = {
    "evalops": _evalops,
    "kubectl": _kubectl,
    "helm": _helm,
    "docker": _docker,
    "make": _make,
    ".": _source,
    "export": _export,
    "python": _python,
    "tr": _tr,
}


def check(words, folder):
    program, *arguments = words
    if program.endswith(".sh"):
        usage = re.search(r"# Usage: \S+((?: [A-Z]+)*)", (folder / program).read_text())
        assert len(arguments) == len(usage[1].split())
    else:
        assert program in _CHECKS, f"no rule covers the program {program}"
        _CHECKS[program](arguments, folder)
