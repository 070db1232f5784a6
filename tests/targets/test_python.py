import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from evalops.targets.sidecar import python_command
from tests.project import evaluation
from tests.targets.live import HELLO, by_id, echoes, ending, only, stored


@pytest.fixture
def run(project):
    def run(source, rows=HELLO, function="agent.py:answer", others=(), python=None, **spec):
        project.write("agent.py", textwrap.dedent(source))
        target = {"python": {"function": function, **(python or {})}}
        return project.run([*others, *evaluation(rows, target=target, **spec)])

    return run


def test_a_package_with_a_trace_and_prints(project, run):
    project.write("shop/words.py", "HELLO = 'hello'")
    source = """
        import os
        from .words import HELLO
        print("imported")
        async def answer(input, context):
            os.write(1, b"written")
            return {"output": HELLO, "trace": {"toolCalls": ["find"]}, "usage": {"cost": 0.5}, "passed": False}
    """
    project.write("shop/bot.py", textwrap.dedent(source))
    ran = run("", function="shop.bot:answer")
    assert (ran.code, ran.status["summary"]["metrics"]["cost"]) == (0, 0.5)
    assert "imported\nwritten" in ran.err
    assert only(project)["trace"]["toolCalls"][0]["name"] == "find"


@pytest.mark.parametrize(
    "source",
    [
        "import threading\nall = threading.Barrier(16)\ndef answer(input, context):\n all.wait(10)\n return input",
        "import asyncio\nb = asyncio.Barrier(16)\nasync def answer(input, context):\n await b.wait()\n return input",
    ],
)
def test_cases_run_at_once(run, source):
    assert run(source, echoes(32), execution={"concurrency": 16, "caseTimeout": "10s"}).code == 0


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("raise KeyError('order')", "agent.py:answer raised KeyError: 'order' (agent.py, line 3)"),
        ("sys.exit(0)", "raised SystemExit"),
        ("return None", "must return text"),
        ("return {'answer': 'hello'}", "must return text"),
        ("return {'output': object()}", "not JSON"),
        ("return 'x' * (17 << 20)", "more than 16 MiB"),
        ("os._exit(0)", "crashed (exit code 0)"),
        ("os.kill(os.getpid(), 9)", "crashed (Killed"),
    ],
)
def test_what_goes_wrong_is_said(project, run, body, said):
    assert run(f"import os, sys\ndef answer(input, context):\n {body}").code == 3
    assert said in only(project)["error"]


@pytest.mark.parametrize(
    ("source", "function", "said"),
    [
        ("import no_such_package", "agent.py:answer", "No module named 'no_such_package' (agent.py, line 1)"),
        ("def answer(:", "agent.py:answer", "SyntaxError"),
        ("", "agent.py:answer", "no attribute 'answer'"),
        ("", "other.py:answer", "there is no file"),
        ("def answer(input): ...", "agent.py:answer", "must take (input, context)"),
        ("import os; os._exit(4)", "agent.py:answer", "crashed (exit code 4) while it was imported"),
        ("import time; time.sleep(60)", "agent.py:answer", "not imported within startDeadline"),
    ],
)
def test_a_function_that_cannot_be_loaded_fails_the_run(run, source, function, said):
    ran = run(source, function=function, execution={"startDeadline": "2s" if "sleep" in source else "1m"})
    assert (ran.code, ran.status["phase"]) == (3, "Failed")
    assert said in ending(ran)


CRASHES = """
    import os, time
    def answer(input, context):
        if input == "say 3":
            os._exit(7)
        time.sleep(0.01)
        return input
"""


def test_a_crash_costs_only_its_own_case(project, run):
    run(CRASHES, echoes(30), execution={"concurrency": 8})
    results = by_id(project)
    assert "exit code 7" in results.pop("c3")["error"]
    assert [result["outcome"] for result in results.values()] == ["passed"] * 29


def test_a_hang_times_out_and_its_process_is_ended(project, run):
    source = """
        import os, re
        def answer(input, context):
            if input == "say 0":
                open("pid", "w").write(str(os.getpid()))
                re.match("(a+)+$", "a" * 99 + "b")  # holds the interpreter's lock
            return input
    """
    run(source, echoes(3), execution={"concurrency": 1, "caseTimeout": "2s"})
    results = by_id(project)
    assert "caseTimeout" in results["c0"]["error"]
    assert results["c1"]["outcome"] == results["c2"]["outcome"] == "passed"
    assert not Path("/proc", (project.folder / "pid").read_text()).exists()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_expected_is_nowhere_in_its_memory(project, run):
    source = """
        import re
        def answer(input, context):
            found = set()
            with open("/proc/self/mem", "rb", buffering=0) as memory:
                for line in open("/proc/self/maps").readlines():
                    if " rw" in line:
                        start, end = (int(part, 16) for part in line.split()[0].split("-"))
                        try:
                            memory.seek(start)
                            found.update(re.findall(rb"canary-[0-9]", memory.read(end - start)))
                        except OSError:
                            pass
            return b" ".join(sorted(found)).decode()
    """
    run(source, [{"input": "canary-1", "expected": "canary-2", "note": "canary-3"}])
    assert only(project)["output"] == "canary-1"


@pytest.mark.parametrize("allowed", [True, False])
def test_it_is_given_only_providers_that_allow_it(project, run, server, monkeypatch, allowed):
    monkeypatch.setenv("KEY", "sk-0123456789abcdef")
    source = """
        from os import environ
        def answer(input, context):
            return " ".join(environ[name] for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY", "EVALOPS_URL_LLM"))
    """
    provider = server.provider(credential={"env": "KEY"}, allowContainers=allowed)
    ran = run(source, others=[provider], python={"providers": ["llm"]})
    if allowed:
        assert only(project)["output"] == f"{server.url}/v1 [credential] {server.url}/v1"
        assert "0123456789abcdef" not in stored(project)
    else:
        assert (ran.code, "allowContainers" in ran.err) == (2, True)


def test_as_a_sidecar_it_needs_only_python(project, run, in_pod, free_port, monkeypatch):
    monkeypatch.setattr("evalops.targets.python.PYTHON_PORT", free_port)
    python, *arguments = python_command("agent.py:answer", sys.executable, f"port:{free_port}")
    assert not any("$" in argument for argument in arguments)  # Kubernetes expands $(NAME) and $$ in a command
    with subprocess.Popen([python, "-I", "-S", *arguments], cwd=project.folder) as sidecar:
        try:
            ran = run(CRASHES, echoes(10), python={"image": "agent"})
        finally:
            sidecar.terminate()
    assert (ran.status["summary"]["passed"], ran.status["summary"]["errored"], sidecar.returncode) == (9, 1, 0)
