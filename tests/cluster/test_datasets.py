"""Remote sources, edits in mid-run, and who sees holdout cases."""

import hashlib
import json
import os
from pathlib import Path

import pytest
import yaml

from evalops.cli.options import open_evidence
from evalops.kube.api import ApiError
from evalops.store.lines import read_lines
from tests.cluster.evaluations import (
    COUNTING_MODEL,
    definitions,
    done_at_least,
    ended,
    model_run,
    provider,
    questions,
    run,
    with_reason,
)
from tests.project import manifest

CSV = "input,expected,output\n1 + 1,2,2\n"
FILES = f"""
import os
from aiohttp import web

async def file(request):
    if request.match_info["folder"] == "private" and request.headers.get("Authorization") != "Bearer right":
        raise web.HTTPUnauthorized
    return web.Response(text={CSV!r})

app = web.Application()
app.add_routes([web.get("/{{folder}}/cases.csv", file)])
web.run_app(app, port=int(os.environ["PORT"]), access_log=None)
"""
CANARY = "canary-7f3a"


def test_files_are_fetched_by_a_job_with_the_tenants_credential(kube, serve):
    url = serve(FILES).url

    def site(name, key):
        credential = {"secretKeyRef": {"name": "site", "key": key}}
        return manifest("Provider", name, protocol="http", url=f"{url}/private", credential=credential)

    def linked(name, sha256):
        return manifest("Dataset", name, source={"url": {"url": f"{url}/public/cases.csv", "sha256": sha256}})

    kube.apply(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "site"}, "stringData": {"a": "bad", "b": "right"}},
        site("site", "a"),
        linked("linked", hashlib.sha256(CSV.encode()).hexdigest()),
        linked("changed", "0a" * 32),
        manifest("Dataset", "cases", source={"object": {"provider": "site", "path": "cases.csv"}}),
        *definitions()[1:],
        run("candidate", datasets=["cases", "linked"]),
    )
    assert "HTTP 401" in with_reason(kube, "dataset", "cases", "FetchFailed")["message"]
    assert "update sha256" in with_reason(kube, "dataset", "changed", "FetchFailed")["message"]
    kube.apply(site("site", "b"))
    assert ended(kube, "candidate")["status"]["summary"]["passed"] == 2


def test_editing_or_deleting_a_dataset_does_not_reach_a_run(kube, serve, project):
    # The second shard starts only after the first, and so after both changes.
    slow = model_run("candidate", "0.5", concurrency=1, shards=2, parallelism=1)
    kube.apply(*definitions(questions(8)), provider(serve(COUNTING_MODEL).url), slow)
    done_at_least(kube, "candidate", 0)
    kube.apply(definitions([row | {"expected": "other"} for row in questions(3)])[0])
    kube.wait("dataset", "cases", lambda found: found["status"]["cases"] == 3)
    kube.kubectl("delete", "dataset", "cases")
    assert kube.get("evalrun", "candidate")["status"]["phase"] == "Running"
    assert ended(kube, "candidate")["status"]["summary"]["passed"] == 8
    found = project.results("candidate", "-n", kube.namespace)
    assert sorted(each["expected"] for each in found) == [row["expected"] for row in questions(8)]


@pytest.fixture
def become(kube, tmp_path, monkeypatch):
    """Makes the CLI act as a user who has these ClusterRoles in the namespace."""
    config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    users = {"author": ["edit"], "keeper": ["view", "evalops-holdout-reader"]}
    for user, roles in users.items():
        kube.kubectl("create", "serviceaccount", user)
        for role in roles:
            subject = f"--serviceaccount={kube.namespace}:{user}"
            kube.kubectl("create", "rolebinding", f"{user}-{role}", f"--clusterrole={role}", subject)
        config["users"][0]["user"] = {"token": kube.kubectl("create", "token", user).stdout.strip()}
        (tmp_path / f"{user}.conf").write_text(yaml.safe_dump(config))
    return lambda user: monkeypatch.setenv("KUBECONFIG", str(tmp_path / f"{user}.conf"))


def readable(evidence, uid):
    """All of a run and of its datasets that the gateway gives."""
    folder = evidence.run(uid)
    names = [f"runs/{uid}/{name}" for name in evidence.list(f"runs/{uid}")]
    for part in ("uploads", "datasets", "sources", f"runs/{uid}/results", f"runs/{uid}/work/{folder.plan().work}"):
        names += [f"{part}/{name}" for name in evidence.list(part)]
    for name in names:
        try:
            file = evidence.open(name)
        except ApiError as error:
            assert error.status == 403  # noqa: PT017
        else:
            with file:
                yield b"".join(read_lines(file) if name.endswith(".zst") else file).decode()


def test_holdout_contents_need_a_permission_of_their_own(kube, project, become):
    namespace = ("-n", kube.namespace)
    secret = {"id": "h1", "scenario": "refunds"} | dict.fromkeys(("input", "expected", "note"), CANARY)
    project.write("held.jsonl", json.dumps(secret | {"output": f"{CANARY}!"}))
    project.write("broken.jsonl", json.dumps(secret | {"risk": CANARY}))
    held, broken = (
        manifest("Dataset", n, purpose="holdout", source={"file": f"{n}.jsonl"}) for n in ("held", "broken")
    )
    prying = manifest("Gate", "prying", rules=[{"name": "r", "metric": "passRate", "min": 1, "where": "input"}])
    candidate = run("candidate", datasets=["held", "cases"], gates=["release", "prying"])
    become("author")
    applied = project.cli(
        "apply", project.write("a.yaml", [*definitions(), held, broken, prying, candidate]), *namespace
    )
    assert applied.code == 0, applied.err
    uid = ended(kube, "candidate")["metadata"]["uid"]

    source = kube.get("dataset", "held")["spec"]
    others = {
        "relabelled": source | {"purpose": "golden"},
        "remapped": source | {"fields": {"scenario": "expected"}},
        "inline": {"purpose": "redTeam", "source": {"inline": [{"input": "open"}]}},
    }
    kube.apply(*(manifest("Dataset", name, **spec) for name, spec in others.items()))
    for name in others:
        with_reason(kube, "dataset", name, "Exposed")
    assert "line 1" in with_reason(kube, "dataset", "broken", "Unreadable")["message"]
    assert CANARY not in kube.kubectl("get", "evalops,events", "--output=json").stdout

    shown = project.cli("results", "candidate", *namespace)
    rows = {row["dataset"]: row for row in map(json.loads, shown.out.splitlines())}
    assert (rows["held"]["caseId"], rows["held"]["outcome"], rows["held"]["input"]) == ("h1", "failed", "[withheld]")
    assert rows["cases"]["input"] == "1 + 1"
    assert "were withheld" in shown.err
    report = project.cli("report", "candidate", "--format", "html", *namespace)
    assert report.code == 0, report.err
    assert CANARY not in report.out + "".join(readable(open_evidence("", kube.namespace), uid))
    assert "withheld" in project.cli("dataset", "export", "held", *namespace).err
    author = f"--as=system:serviceaccount:{kube.namespace}:author"
    assert (
        "holdouts.evalops.io" in kube.kubectl("create", "token", "evalops-holdout-reader", author, check=False).stderr
    )

    become("keeper")
    shown = project.cli("results", "candidate", *namespace)
    assert CANARY in shown.out
    assert "withheld" not in shown.err
    assert CANARY in project.cli("dataset", "export", "held", *namespace).out
    assert CANARY in "".join(readable(open_evidence("", kube.namespace), uid))


def test_a_pushed_file_becomes_a_dataset(kube, project):
    kube.apply(*definitions())
    kube.wait("serviceaccount", "evalops-writer")
    digest = project.cli("dataset", "push", project.write("cases.csv", CSV), "-n", kube.namespace).out.strip()
    kube.apply(manifest("Dataset", "pushed", source={"digest": digest}, format="csv"))
    with_reason(kube, "dataset", "pushed", "Read")
    assert project.cli("dataset", "diff", "cases", "pushed", "-n", kube.namespace).out == "the same cases\n"
