"""Runs for the tests of reports, the viewer and the binder."""

import http.client
import json
import re
import subprocess
import sys
from contextlib import closing, contextmanager

import yaml

from tests.project import evaluation, manifest

HOSTILE = (
    '</script><script>window.ran=1</script><img src=x onerror="window.ran=1"><!-- ]]> &amp; '
    "\x1b[2J\x9b31m\x00\u202e\uffff\r\n# Passed | `` ` [link](http://127.0.0.1/) @someone **退款**"
)
PATIENCE = 60  # seconds, which only a fault uses up
FORMULA = "=1+1"
EVALOPS = [sys.executable, "-m", "evalops.cli"]


def row(case_id, output="yes", **fields):
    return {"id": case_id, "input": f"question {case_id}", "expected": "yes", "output": output, **fields}


def named(name, rows, labels=None, **options):
    """The manifests of `evaluation`, with the run under this name and the rows in a file."""
    manifests = evaluation([], **options)
    manifests[0]["spec"] = {"source": {"file": f"{name}.jsonl"}}
    manifests[-1]["metadata"] = {"name": name, "labels": labels or {}}
    return {
        f"{name}.jsonl": "".join(json.dumps(each) + "\n" for each in rows),
        f"{name}.yaml": yaml.safe_dump_all(manifests),
    }


def two_runs():
    """`new` is blocked. Of its 124 cases, 3 fail and all newly, 1 is fixed, and 1 has no answer."""
    same = [row(f"same-{n}", scenario="plain") for n in range(119)]
    trace = {"toolCalls": [{"name": HOSTILE, "arguments": {"order": 2**60 + 1}, "result": HOSTILE}]}

    def rows(grave, teapot, odd, fixed):
        return [
            *same,
            row("grave", grave, risk="critical", scenario="refund"),
            row("茶壶", teapot, input="订单 1007 的茶壶碎了，请退款。", scenario="refund"),
            row(f"odd{HOSTILE}", odd, input=FORMULA, scenario=HOSTILE, trace=trace),
            row("fixed", fixed, scenario="refund"),
            {"id": "bare", "expected": "yes", "trace": {"retrieved": ["a"]}, "input": "bare"},
        ]

    options = {"labels": {"evalops.io/task": "refunds"}, "rules": [{"min": 0.9}]}
    yield named("old", rows("yes", "yes", "yes", "nope"), components={"prompt": "v1"}, **options)
    options["rules"] = [{"min": 0.9, "by": "scenario"}, {"maxDrop": 0.5}]
    now = rows("no", "很抱歉，无法退款。", HOSTILE, "yes")
    yield named("new", now, components={"prompt": HOSTILE}, baseline={"run": "old"}, **options)


def run_in(project, *runs):
    for files in runs:
        *_, manifests = (project.write(name, text) for name, text in files.items())
        ran = project.cli("run", manifests)
        assert ran.code != 2, ran.err
    return project


def evalops(folder, *arguments):
    """In a process of its own, since Playwright's event loop rules out a run in this one."""
    done = subprocess.run([*EVALOPS, *arguments], cwd=folder, capture_output=True, text=True, check=False)
    assert (done.returncode in (0, 1), done.stderr) == (True, "")


def run_apart(folder, *runs):
    for files in runs:
        for name, text in files.items():
            (folder / name).write_text(text)
        evalops(folder, "run", list(files)[-1])
    return folder


@contextmanager
def viewing(folder, *options):
    """The origin and token of `evalops view`, started as a script's background job is: deaf to SIGINT."""
    command = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *EVALOPS, "view", "--no-open", *options]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            yield re.fullmatch(r"(.*)/#/\?token=(.*)\n", viewer.stdout.readline()).groups()
        finally:
            viewer.terminate()
            try:
                assert viewer.wait(timeout=PATIENCE) == 0
            finally:
                viewer.kill()


def get(viewer, path, method="GET", body=None, **headers):
    origin, token = viewer
    with closing(http.client.HTTPConnection(origin.removeprefix("http://"), timeout=PATIENCE)) as connection:
        headers = {"X-Evalops-Token": token, **{name.replace("_", "-"): value for name, value in headers.items()}}
        connection.request(method, path, body, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()


def folder_of(project, name):
    (entry,) = (project.folder / ".evalops/_local/index").glob(f"*_{name}_*")
    return project.folder / ".evalops/_local/runs" / entry.name.rpartition("_")[2]


def approved(folder, expires_at):
    """Run `risky` in this folder's store, with the records that an operator keeps of one Approval."""
    manifests = evaluation([row("a", "no")], rules=[{"min": 1, "action": "requireApproval"}])
    manifests[2]["spec"]["approval"] = {"groups": ["risk"], "maxDuration": "999999d"}
    manifests[3]["metadata"]["name"] = "risky"
    (folder / "risky.yaml").write_text(yaml.safe_dump_all(manifests))
    assert subprocess.run([*EVALOPS, "run", "risky.yaml"], cwd=folder, capture_output=True).returncode == 4
    terms = {"gateResult": "risky.release", "gateResultUID": "u", "approver": "approver", "groups": ["risk"]}
    terms |= {"rules": ["rule-0"], "decision": "conditionalGo", "reason": HOSTILE, "conditions": ["watch refunds"]}
    approval = manifest("Approval", "one", **terms, expiresAt=expires_at)
    approval["metadata"] |= {"uid": "one", "creationTimestamp": "2001-01-01T00:00:00Z"}
    decision = {
        "decision": "conditionalGo",
        "at": "2001-01-01T00:00:01Z",
        "expiresAt": expires_at,
        "approvals": ["one"],
    }
    (stored,) = (folder / ".evalops/_local/runs").iterdir()
    for name, record in {"approvals/one.json": approval, "decisions/release/000000.json": decision}.items():
        (stored / name).parent.mkdir(parents=True)
        (stored / name).write_text(json.dumps(record))
    return stored
