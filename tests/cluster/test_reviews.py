"""Human review on a real cluster, and what remains of a run once it is deleted."""

import json

import pytest

from evalops.api.provenance import CREATED_BY
from evalops.cli.cluster import Cluster
from tests.cluster.evaluations import WRONG, definitions, live_pods, outcome, run, with_reason
from tests.cluster.promotion import account_config
from tests.project import manifest
from tests.reports.runs import get, viewing
from tests.reviews.panel import ROWS, label, reviewed, sheet

ANSWERS = [*ROWS[:2], ROWS[2] | {"risk": "critical"}]


def in_phase(kube, name, phase):
    return kube.wait("evalrun", name, lambda found: found["status"]["phase"] == phase)


def let_review(kube, *groups):
    groups = [f"--group={group}" for group in (*groups, f"system:serviceaccounts:{kube.namespace}")]
    kube.kubectl("create", "rolebinding", "reviewers", "--clusterrole=evalops-reviewer", *groups)


def write(kube, name, of, user, labels, member_of="panel", **spec):
    fields = {"run": of["metadata"]["name"], "runUID": of["metadata"]["uid"], "evaluator": "check", "reviewer": user}
    fields |= {"groups": [member_of], "labels": [{"caseId": case, "passed": said} for case, said in labels.items()]}
    body = json.dumps(manifest("Review", name, **fields | spec))
    return kube.kubectl("create", f"--as={user}", f"--as-group={member_of}", "--filename=-", stdin=body, check=False)


def test_two_disagree_a_third_settles_it_and_the_evidence_outlives_the_run(kube, project, monkeypatch):
    here, accounts = ("-n", kube.namespace), f"system:serviceaccounts:{kube.namespace}"
    let_review(kube, "panel", "other")
    kube.kubectl("create", "serviceaccount", "arbiter")
    kube.apply(manifest("EvalPolicy", "one-at-a-time", quota={"runs": 1}))
    manifests = reviewed(human={"reviewers": {"count": 2, "groups": ["panel", accounts]}})
    waiting = project.cli("apply", project.write("eval.yaml", manifests), "--wait", *here)
    assert (waiting.code, "WAITING FOR REVIEW" in waiting.out) == (4, True), waiting.out + waiting.err
    found, passes = kube.get("evalrun", "candidate"), dict.fromkeys("abc", True)
    kube.apply(manifest("Evaluator", "quick", checks=[{"type": "json", "negate": True}]))
    kube.apply(run("next", evaluators=["quick"]))

    assert "your own user name" in write(kube, "forged", found, "first", passes, reviewer="second").stderr
    assert "your own groups" in write(kube, "forged", found, "outsider", passes, "other", groups=["panel"]).stderr
    write(kube, "outsider", found, "outsider", passes, "other")
    write(kube, "first", found, "first", passes)
    with_reason(kube, "review", "first", "Counted")
    write(kube, "again", found, "first", passes)
    with_reason(kube, "review", "again", "NothingNew")
    with_reason(kube, "review", "outsider", "NotAReviewer")
    write(kube, "second", found, "second", passes | {"c": False})
    kube.wait("evalrun", "candidate", lambda now: "by a further reviewer" in now["status"]["conditions"][0]["message"])
    in_phase(kube, "next", "Completed")  # so the run in review holds no quota
    assert (outcome(kube, "candidate"), live_pods(kube, "candidate")) == ("pending", [])

    kube.kubectl("create", "rolebinding", "authors", "--clusterrole=edit", "--user=author")
    for who in (["--as=author"], ["--as=first", "--as-group=panel"]):
        assert kube.kubectl("auth", "can-i", "list", "reviews.evalops.io", *who, check=False).stdout.strip() == "no"
    with Cluster(kube.namespace).evidence().run(found["metadata"]["uid"]).open("reviews/ballots/000001.json") as file:
        assert json.load(file)["votes"] == []
    with monkeypatch.context() as patch:
        patch.setenv("KUBECONFIG", account_config(kube, project.folder, "arbiter"))
        assert [row["case"] for row in sheet(project, *here)] == ["c"]
        settled = label(project, {"c": "fail: curt"}, *here)
    assert (settled.code, settled.out[:13]) == (0, "1 of 1 label "), settled.out + settled.err
    assert in_phase(kube, "candidate", "Completed")["status"]["summary"]["failed"] == 1
    assert outcome(kube, "candidate") == "passed"

    kube.kubectl("delete", "evalrun", "candidate")
    report = json.loads(project.cli("report", "candidate", "--format", "json", *here).out)
    assert (report["mayBePromoted"], report["review"]["verified"]) == (True, True)
    me = json.loads(kube.kubectl("auth", "whoami", "--output=json").stdout)["status"]["userInfo"]["username"]
    assert {report["createdBy"], *(pin["createdBy"] for pin in report["pins"])} == {me}
    assert project.cli("export", "candidate", "-o", "binder", *here).code == 0
    assert project.cli("verify", "binder").code == 0
    assert "`first` (3), `second` (3)" in (project.folder / "binder/memo.md").read_text()
    with viewing(project.folder, *here) as viewer:
        assert (
            json.loads(get(viewer, "/api/runs/candidate/results?group=failed")[2])["lines"][0]["gist"] == "check: curt"
        )
    claimed = run("claimed") | {"metadata": {"name": "claimed", "annotations": {CREATED_BY: me}}}
    assert CREATED_BY in kube.kubectl("create", "--as=author", "-f", "-", stdin=json.dumps(claimed), check=False).stderr


def test_a_missed_deadline_never_passes_and_a_critical_vote_outlasts_its_run(kube, project):
    let_review(kube, "panel")
    hurried = manifest("Evaluator", "hurried", human={"rubric": "Is it polite?", "deadline": "1s"})
    kube.apply(*reviewed(ANSWERS, rules=[{"min": 0}]), hurried, run("late", evaluators=["hurried"]), run("again"))
    write(kube, "first", in_phase(kube, "candidate", "Reviewing"), "first", {"c": False})
    with_reason(kube, "review", "first", "Counted")
    kube.kubectl("delete", "evalrun", "candidate")
    write(kube, "lenient", in_phase(kube, "again", "Reviewing"), "second", dict.fromkeys("abc", True))

    in_phase(kube, "again", "Completed")
    assert kube.get("gateresult", "again.release")["status"]["objections"][0]["reason"] == "EarlierCriticalFailure"
    late = in_phase(kube, "late", "Failed")
    assert (late["status"]["conditions"][0]["reason"], outcome(kube, "late")) == ("ReviewDeadlineExceeded", "error")
    write(kube, "late", late, "first", dict.fromkeys("abc", True), evaluator="hurried")
    with_reason(kube, "review", "late", "Closed")
    assert "Cancelled (Deleted)" in project.cli("report", "candidate", "-n", kube.namespace).out


def test_holdouts_take_their_own_permission_and_a_memo_follows_approvals(kube, project, monkeypatch):
    here = ("-n", kube.namespace)
    let_review(kube)
    kube.kubectl("create", "serviceaccount", "reviewer")
    project.write("held.jsonl", json.dumps(ROWS[0]))
    rule = {"name": "rate", "metric": "passRate", "min": 1, "action": "requireApproval"}
    manifests = [
        manifest("Dataset", "cases", purpose="holdout", source={"file": "held.jsonl"}),
        reviewed()[1],
        manifest("Gate", "release", rules=[rule], approval={"groups": ["system:authenticated"]}),
        run("candidate"),
    ]
    assert project.cli("apply", project.write("eval.yaml", manifests), "--wait", *here).code == 4
    restricted = account_config(kube, project.folder, "reviewer")
    with monkeypatch.context() as patch:
        patch.setenv("KUBECONFIG", restricted)
        refused = project.cli("review", "candidate", "--sheet", "none.csv", *here)
    assert (refused.code, "evalops-holdout-reader" in refused.err) == (2, True), refused.err
    with viewing(project.folder, *here) as viewer:
        assert json.loads(get(viewer, "/api/runs/candidate/review/0")[2])["output"] == "answer a"
        labels = json.dumps([{"item": 0, "passed": False, "reason": "quotes answer a"}])
        assert json.loads(get(viewer, "/api/runs/candidate/review", "POST", labels)[2]) == {"counted": 1}
    in_phase(kube, "candidate", "Completed")
    with monkeypatch.context() as patch:
        patch.setenv("KUBECONFIG", restricted)
        report = project.cli("report", "candidate", "--format", "html", *here)
        assert (report.code, "1 failed in review" in report.out, "answer a" in report.out) == (0, True, False)
        partial = project.cli("export", "candidate", *here)
        assert (partial.code, "cases whole" in partial.err, list(project.folder.glob("*binder*"))) == (3, True, [])

    approved = project.cli("approve", "candidate.release", "--reason=known", "--condition=watch refunds", *here)
    assert approved.code == 0, approved.err
    kube.wait("gateresult", "candidate.release", lambda found: found["status"]["decision"] == "conditionalGo")
    assert project.cli("export", "candidate", "-o", "binder", *here).code == 0
    memo = (project.folder / "binder/memo.md").read_text()
    assert all(part in memo for part in ("**conditionalGo**. Approved", "asks: `watch refunds`", "ends at 20"))
    kube.kubectl("delete", "approvals", "--all")
    kube.wait("gateresult", "candidate.release", lambda found: found["status"]["decision"] == "noGo")
    assert "Decision under `release`: noGo" in project.cli("report", "candidate", *here).out


def test_apply_waits_for_a_task(kube, project):
    task = manifest("EvalTask", "nightly", template={"spec": run("any")["spec"]})
    ran = project.cli("apply", project.write("eval.yaml", [*definitions(WRONG), task]), "--wait", "-n", kube.namespace)
    assert (ran.code, "BLOCKED" in ran.out) == (1, True), ran.err


@pytest.mark.disruptive
def test_without_admission_a_review_counts_for_nothing(kube, system):
    let_review(kube, "panel")
    kube.apply(*reviewed())
    found, kind = in_phase(kube, "candidate", "Reviewing"), "validatingadmissionpolicybinding/evalops-reviews"
    system.kubectl("patch", kind, "--type=merge", '--patch={"spec": {"validationActions": ["Audit"]}}')
    try:
        write(kube, "first", found, "first", dict.fromkeys("abc", True))
        with_reason(kube, "review", "first", "Unverified")
        with_reason(kube, "evalrun", "candidate", "ReviewsUnverified")
    finally:
        restored = '--patch={"spec": {"validationActions": ["Deny"]}}'
        system.kubectl("patch", kind, "--type=merge", restored, "--field-manager=helm")
    assert outcome(kube, "candidate") == "pending"
    kube.kubectl("patch", "evalrun/candidate", "--type=merge", '--patch={"spec": {"cancel": true}}')
    assert in_phase(kube, "candidate", "Cancelled")["status"]["gates"][0]["outcome"] == "error"
