import asyncio
import json
import os
import signal
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from evalops.api.records import Case, Work
from evalops.cli.options import open_evidence
from evalops.evaluators import sandboxes
from evalops.facilities import Facilities
from evalops.runner.examiner import Examiner
from evalops.sandbox import client
from tests.evaluators.scoring import outcomes, results, score, suite
from tests.project import manifest

RUNS_OUTPUT = {"code": {"program": "{{ output }}", "timeout": "300ms"}}
RETURNS_OUTPUT = {"script": {"source": "def evaluate(case, result): return eval(result.output)", "timeout": "300ms"}}
GPT4_FAILS = "32 39 41 75 83 84 91 93 108 115 118 119 120 121 122 127 129 132 133 140 142 145 160 163"


@pytest.mark.parametrize(
    ("file", "column", "failing"),
    [
        ("humaneval/HumanEval.jsonl", "canonical_solution", ""),
        ("humaneval-gpt4/gpt4_simple.jsonl", "solution", GPT4_FAILS),
    ],
    ids=["reference", "gpt4"],
)
def test_humaneval(project, shared_data, file, column, failing):
    fields = {"id": "task_id", "input": "prompt", "output": column}
    program = "{{ input }}\n{{ output }}\n{{ case.metadata.test }}\ncheck({{ case.metadata.entry_point }})"
    ran = project.run(
        [
            manifest("Dataset", "problems", source={"file": str(shared_data / file)}, fields=fields),
            manifest("Evaluator", "tests", code={"program": program, "timeout": "3s"}),
            manifest("EvalRun", "candidate", datasets=["problems"], evaluators=["tests"], target={"recorded": {}}),
        ]
    )
    failed = {result["caseId"].removeprefix("HumanEval/") for result in project.results("candidate", "--failed")}
    assert failed == set(failing.split())
    assert (ran.status["summary"]["passed"], ran.status["summary"]["errored"]) == (140 if failing else 164, 0)


def test_a_program_passes_only_by_reaching_its_end(project):
    programs = ["x = 1", "assert False", "while True: pass", "import os; os._exit(0)", "bytearray(1 << 31)", "("]
    found = score(project, [{"output": program} for program in [*programs, ""]], RUNS_OUTPUT)
    assert outcomes(found) == ["passed"] + ["failed"] * 6
    assert found[2]["labels"] == ["timedOut"]
    assert outcomes(score(project, [{"output": "1"}], {"code": {"program": "{{ expected }}"}})) == ["error"]


def test_a_script_that_breaks_or_returns_nonsense_is_an_error(project):
    nonsense = [
        "1 / 0",
        "sum(iter(lambda: 0, 1))",
        "exit(0)",
        *("None", "1", "'passed'", "[True]", "{'score': 1}", "{'passed': 1}", "{'passed': 'false'}"),
        *(
            f"{{'passed': True, {member}}}"
            for member in (
                *("'score': float('nan')", "'score': 2", "'score': True", "'socre': 0", "'labels': 'a'"),
                *("'metrics': {'a': float('inf')}", "'metrics': {'a': '1'}", "'metrics': {'a' * 65: 1}"),
                "'metrics': {str(n): n for n in range(65)}",
            )
        ),
    ]
    found = score(project, [{"output": text} for text in ["True", "False", *nonsense]], RETURNS_OUTPUT)
    assert outcomes(found) == ["passed", "failed"] + ["error"] * len(nonsense)
    assert "ZeroDivisionError" in found[2]["reason"]


def test_what_a_script_adds_is_bounded(project):
    flood = r"{'passed': False, 'reason': '\ud800' + 'r' * 99999, 'labels': ['l' * 99] * 999, 'evidence': 'e' * 99999}"
    (found,) = score(project, [{"output": flood}], RETURNS_OUTPUT)
    assert found["outcome"] == "failed"
    assert len(json.dumps(found)) < 10_000


def test_a_script_from_a_file_sees_the_case_and_reports_to_the_gate(project):
    project.write(
        "steps.py",
        "def evaluate(case, result):\n"
        "    steps = len(result.trace.toolCalls)\n"
        "    return {'passed': case.expected in result.output, 'score': 0.5, 'reason': f'{{{steps}}}',\n"
        "            'metrics': {'steps': steps}, 'labels': [case.risk]}\n",
    )
    rows = [{"output": "42", "expected": "4", "trace": {"toolCalls": ["a", "b"]}}]
    rule = {"evaluator": "it", "metric": "steps", "min": 2}
    assert project.run(suite(project, rows, {"script": {"source": {"file": "steps.py"}}}, rule=rule)).code == 0
    reported = {"score": 0.5, "reason": "{2}", "metrics": {"steps": 2}, "labels": ["medium"]}
    assert results(project)[0]["evaluations"] == [{"outcome": "passed", "evaluator": "it", **reported}]


def two_images(project):
    other = manifest("Evaluator", "other", code={"program": "{{ output }}", "image": "team/runner:1"})
    return suite(project, [{"output": "True"}], RETURNS_OUTPUT, other, evaluators=["it", "other"])


@pytest.fixture
def servers(monkeypatch):
    """The sandbox processes that the command line starts."""
    started, start = [], client._LocalServer._start
    monkeypatch.setattr(client._LocalServer, "_start", lambda server: started.append(start(server)) or started[-1])
    return started


def test_a_laptop_has_one_sandbox_for_all_evaluators(project, servers):
    assert project.run(two_images(project)).code == 0
    assert [server.poll() is not None for server in servers] == [True]


@pytest.mark.parametrize("evaluator", [RUNS_OUTPUT, RETURNS_OUTPUT])
def test_a_sandbox_that_dies_is_an_error(project, servers, monkeypatch, evaluator):
    exchange = client._exchange

    async def killed_meanwhile(*arguments):
        asyncio.get_running_loop().call_later(0.1, os.kill, servers[0].pid, signal.SIGKILL)
        return await exchange(*arguments)

    monkeypatch.setattr(client, "_exchange", killed_meanwhile)
    (found,) = score(project, [{"output": "__import__('time').sleep(30)"}], evaluator)
    assert (found["outcome"], found["reason"][:13]) == ("error", "sandbox fault")


def test_a_pod_uses_the_socket_of_each_image(project, monkeypatch):
    project.run(two_images(project))
    _, plan = open_evidence(str(project.folder / ".evalops")).find_run("candidate")
    assert sandboxes.sandbox_images(plan) == [None, "team/runner:1"]

    async def examine():
        async with AsyncExitStack() as stack:
            monkeypatch.setattr(sandboxes, "SOCKETS", Path(stack.enter_context(tempfile.TemporaryDirectory())))
            for image in sandboxes.sandbox_images(plan):
                sandboxes.sandbox_socket(image).parent.mkdir()
                sandboxes.sandbox_socket(image).symlink_to((await stack.enter_async_context(client.local(1))).path)
            monkeypatch.delattr(client, "local")
            examiner = await Examiner.open(Facilities(plan, stack, in_pod=True))
            return await examiner.examine(0, Work("cases", Case("1", output="True")))

    assert [each.outcome for each in asyncio.run(examine()).evaluations] == ["passed", "passed"]
