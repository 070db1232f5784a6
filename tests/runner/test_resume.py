import asyncio
import signal
import subprocess
import sys
import time
from collections import Counter
from functools import partial

import pytest

from tests.project import evaluation
from tests.scripted_server import chat

TARGET = {"model": {"provider": "llm", "name": "m"}}


def rows(count):
    return [{"id": str(n), "input": f"q{n}", "expected": f"q{n}"} for n in range(count)]


def answering_up_to(server, limit):
    """Calls after the first `limit` hang, so a test knows just what was finished."""

    async def reply(call):
        if len(server.calls) > limit:
            await asyncio.sleep(60)
        return chat(call.prompt)

    server.reply = reply


def kill_when_stored(project, count, sign):
    command = [sys.executable, "-m", "evalops.cli", "run", "eval.yaml", "--resume"]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a script's background job inherits it ignored
    with subprocess.Popen(command, cwd=project.folder, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        deadline = time.monotonic() + 60
        while project.cli("results", "candidate").out.count("\n") < count and time.monotonic() < deadline:
            time.sleep(0.1)
        process.send_signal(sign)
        return process.wait(30), process.stderr.read()


def test_finished_cases_are_not_called_again_after_two_kills(project, server):
    execution = {"shards": 2, "concurrency": 3}
    project.write("eval.yaml", [server.provider(), *evaluation(rows(60), target=TARGET, execution=execution)])
    answering_up_to(server, 20)
    assert kill_when_stored(project, 20, signal.SIGKILL)[0] == -signal.SIGKILL
    answering_up_to(server, len(server.calls) + 20)
    code, said = kill_when_stored(project, 40, signal.SIGINT)
    assert code == 3
    assert "40 of 60 results stored; --resume" in said
    finished = {row["input"] for row in project.results()}

    server.calls.clear()
    answering_up_to(server, 1000)
    ran = project.cli("run", "eval.yaml", "--resume", "-o", "json")
    assert (ran.code, ran.status["summary"]["passed"]) == (0, 60)
    assert sorted(call.prompt for call in server.calls) == sorted({f"q{n}" for n in range(60)} - finished)
    assert Counter(row["caseId"] for row in project.results()) == dict.fromkeys(map(str, range(60)), 1)


def test_resume_never_mixes_two_plans_or_reuses_a_verdict(project, server):
    manifests = [server.provider(), *evaluation(rows(4), target=TARGET)]
    project.write("eval.yaml", manifests)
    answering_up_to(server, 2)
    kill_when_stored(project, 2, signal.SIGTERM)
    answering_up_to(server, 1000)
    for _ in range(2):
        server.calls.clear()
        assert project.run(manifests, "--resume", "--set", "target.model.name=other").code == 0
        assert len(server.calls) == 4


@pytest.mark.parametrize(("first", "code", "outcome"), [("q0", 3, "error"), ("wrong", 1, "blocked")])
def test_a_run_past_its_deadline_fails_and_is_blocked_only_if_that_is_proven(project, server, first, code, outcome):
    cases = rows(4)
    cases[0]["expected"] = first
    answering_up_to(server, 2)
    execution = {"deadline": "4s", "concurrency": 1}
    ran = project.run([server.provider(), *evaluation(cases, target=TARGET, execution=execution)])
    assert (ran.code, ran.status["phase"], ran.verdict["outcome"]) == (code, "Failed", outcome)
    assert ran.status["conditions"][0]["reason"] == "DeadlineExceeded"
    assert ran.status["progress"] == {"done": 2, "total": 4}
    assert [row["outcome"] for row in project.results()][2:] == ["error", "error"]


def test_parallelism_and_concurrency_bound_the_calls_in_flight(project, server):
    flying, peaks = set(), []

    async def reply(call):
        flying.add(call.prompt)
        peaks.append(len(flying))
        await asyncio.sleep(0.05)
        flying.remove(call.prompt)
        return chat(call.prompt)

    server.reply = reply
    execution = {"shards": 5, "parallelism": 2, "concurrency": 3}
    assert project.run([server.provider(), *evaluation(rows(45), target=TARGET, execution=execution)]).code == 0
    assert 3 < max(peaks) <= 6
