import json

import pytest


def humaneval(path, solution):
    rows = map(json.loads, path.read_text().splitlines())
    return [f"{row['prompt']}\n{row[solution]}\n{row['test']}\ncheck({row['entry_point']})" for row in rows]


def test_humaneval_reference_solutions_pass(server, shared_data):
    outcomes = server.run_all(humaneval(shared_data / "humaneval/HumanEval.jsonl", "canonical_solution"))
    assert [outcome.status for outcome in outcomes] == ["finished"] * 164


def test_gpt4_scores_140_on_humaneval(server, shared_data):
    outcomes = server.run_all(humaneval(shared_data / "humaneval-gpt4/gpt4_simple.jsonl", "solution"), timeout=2)
    assert sum(outcome.finished for outcome in outcomes) == 140
    assert outcomes[39].status == "timedOut"
    assert outcomes[133].reason.startswith("NameError: name 'math' is not defined")


@pytest.mark.parametrize(
    "source",
    [
        "",
        "\ufeffx = '答案'\r\nprint(x)\r\n",
        "import sys; assert sys.stdin.read() == ''",
        "import asyncio; assert asyncio.run(asyncio.to_thread(abs, -1)) == 1",
        "from concurrent.futures import ThreadPoolExecutor as Pool\nlist(Pool(32).map(abs, range(999)))",
        "import dataclasses, pickle\n@dataclasses.dataclass\nclass A: x: int\npickle.loads(pickle.dumps(A(1)))",
        "import tempfile, shutil\nwith tempfile.TemporaryDirectory() as d: open('a', 'w'); shutil.copy2('a', d)",
        "for _ in range(500): open('same', 'w').write('x' * 200_000)",
        "import sqlite3; db = sqlite3.connect('a.db'); db.execute('create table t (x)'); db.commit()",
        "import hashlib, uuid, decimal, ssl, secrets; secrets.token_hex(); uuid.uuid4()",
        "import signal, time\nsignal.signal(14, lambda *_: None); signal.raise_signal(14); signal.alarm(1)",
        "import threading, time; threading.Thread(target=time.sleep, args=(60,)).start()",
        "import numpy; assert numpy.linalg.inv(numpy.eye(200)).trace() == 200",
        "import scipy.special; assert scipy.special.ndtr(0) == 0.5",
        "x = bytearray(300 << 20)",
    ],
)
def test_ordinary_programs_finish(server, source):
    outcome = server.run(source)
    assert outcome.finished, outcome.reason


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("x = 1\nassert x == 2", "AssertionError (line 2: assert x == 2)"),
        ("import json\ndef f():\n  json.loads('')\nf()", "(line 3: json.loads(''))"),
        ("x = 1\ndef f(:", "SyntaxError: invalid syntax (line 2: def f(:)"),
        ("input()", "EOFError"),
        ("if __name__ == '__main__':\n  assert False", "AssertionError (line 2"),
        ("math.pi", "NameError"),
        ("def f(): f()\nf()", "RecursionError"),
        ("x = '\ud83d'", "UnicodeEncodeError"),
        ("x = 1\0", "null bytes"),
        ("raise ValueError('\\x1b[2J\\n' + 'x' * 10**6)", "ValueError:  [2J xxx"),
        ("import os; os.abort()", "ended by signal 6"),
        ("import sys; sys.exit(0)", "exited before its end"),
        ("exit()", "exited before its end"),
        ("import os; os._exit(0)", "exited before its end"),
        ("import ctypes; ctypes.CDLL(None).exit(0)", "exited before its end"),
        ("import os; os._exit = print; assert False", "AssertionError"),
        (
            "import os, contextlib\nfor fd in range(256):\n"
            "  with contextlib.suppress(OSError): os.write(fd, b'\\1\\4\\0\\0\\0null')\nos._exit(0)",
            "exited before its end",
        ),
    ],
)
def test_a_program_that_stops_short_fails_with_the_reason(server, source, reason):
    outcome = server.run(source)
    assert outcome.status == "failed"
    assert reason in outcome.reason
    assert len(outcome.reason) <= 500


def test_a_template_can_skip_an_answers_main_block(server):
    assert server.run("__name__ = 'answer'\nif __name__ == '__main__':\n  input()").finished


def test_jobs_draw_different_random_numbers_but_hash_alike_across_servers(server, start_server):
    draws = server.run_all(["import random; raise Exception(random.random())"] * 6)
    assert len({outcome.reason for outcome in draws}) == 6
    source = "raise Exception(hash('a'))"
    assert server.run(source) == start_server().run(source)


def test_an_oversized_job_hits_a_limit(server):
    assert server.run("#" * (33 << 20)).status == "limit"


def test_a_script_gets_dicts_with_attributes_and_returns_json(server):
    source = """
import numpy
def evaluate(case, result):
    assert isinstance(case, dict) and not hasattr(case, "missing")
    return {"passed": numpy.bool_(case.expected == result["output"]), "call": result.calls[0].name, "case": case}
if __name__ == "__main__":
    input()
"""
    case = {"expected": "答\ud83d", "big": 10**30}
    outcome = server.call(source, case, {"output": "答\ud83d", "calls": [{"name": "refund"}]})
    assert outcome.value == {"passed": True, "call": "refund", "case": case}


def test_a_script_takes_large_data(server):
    assert server.call("def evaluate(case, result): return len(result)", {}, "x" * 10**7).value == 10**7


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        ("return case.typo", "failed", "no field 'typo'; the fields are: id (line 2: return case.typo)"),
        ("return float('nan')", "failed", "must return a JSON value"),
        ("return {1}", "failed", "type set"),
        ("exit(0)", "failed", "exited before its end"),
        ("pass\ndel evaluate", "failed", "must define `def evaluate(case, result)`"),
        ("return 'x' * 2**20", "limit", "returned more than 1 MiB"),
        ("while True: pass", "timedOut", "0.2s of CPU time"),
    ],
)
def test_a_broken_script_has_no_value(server, body, status, reason):
    outcome = server.call(f"def evaluate(case, result):\n  {body}", {"id": "1"}, {}, timeout=0.2)
    assert (outcome.status, outcome.value) == (status, None)
    assert reason in outcome.reason


def test_a_program_that_ends_between_two_measurements_is_held_to_its_time(server):
    source = "import time\nwhile time.process_time() < 0.005: pass"
    assert server.run(source, timeout=0.004).status == "timedOut"
