import time

from evalops.controller.policies.retention import find_expirable
from evalops.lifecycle.history import History
from evalops.store import open_store
from evalops.store.evidence import LOCAL_NAMESPACE, Evidence
from evalops.store.expiry import expire
from tests.project import evaluation

ROW = {"input": "1 + 1", "expected": "2", "output": "2"}
MAIN = {"selector": {"branch": "main"}}


def test_only_what_nothing_needs_expires_and_it_keeps_its_place(project):
    def run(name, *options, **spec):
        ran = project.run(evaluation([ROW], **spec), "--set", f"metadata.name={name}", *options)
        assert ran.code == 0, ran.err
        return ran.get("EvalRun")

    run("source")
    run("rescored", target={"recorded": {"run": "source"}})
    living = run("living", baseline={"run": "rescored"})
    run("old-main", "--label", "branch=main")
    run("pull-request", baseline=MAIN)
    run("new-main", "--label", "branch=main")
    run("of-task")
    critical = run("critical")
    run("unused")
    evidence = Evidence(open_store(str(project.folder / ".evalops")), LOCAL_NAMESPACE)
    evidence.put(f"attempts/0/critical/critical_{critical['metadata']['uid']}", b"")
    task = {
        "metadata": {"name": "task"},
        "spec": {"template": {"spec": living["spec"] | {"baseline": {"run": "of-task"}}}},
    }

    def expirable(before):
        return {evidence.run(uid).plan().run.name: uid for uid in find_expirable(evidence, before, [living], [task])}

    assert not expirable(time.time() - 3600)
    found = expirable(time.time() + 1)
    assert found.keys() == {"old-main", "pull-request", "unused"}

    history = list(History().entries(evidence))
    for uid in found.values():
        expire(evidence.run(uid))
        assert evidence.store.walk(evidence.run(uid).path) == ["ending.json", "expired", "plan.json"]
    assert list(History().entries(evidence)) == history
    assert not expirable(time.time() + 1)
    assert "expired" in project.cli("results", "unused").err
    assert "expired" in project.run(evaluation([ROW], baseline={"run": "unused"})).err
    run("later", execution={"stopWhenBlocked": True}, baseline=MAIN)
