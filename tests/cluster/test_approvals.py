"""Approvals, promotion checks and earlier attempts, on a real cluster."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from evalops.api.base import moment, timestamp
from tests.cluster.evaluations import (
    RIGHT,
    WRONG,
    definitions,
    ended,
    model_run,
    operator_down,
    provider,
    run,
    with_reason,
)
from tests.cluster.kube import condition
from tests.cluster.promotion import AGENT, account_config, deployment, promotion_policy, pulled, recipe, refusal
from tests.gitops.argo import argo_health
from tests.project import manifest

# It answers wrongly once, as a candidate does that fails only now and then.
FLAKY_MODEL = """
import os
from aiohttp import web

answers = iter(["3"])

async def chat(request):
    message = {"role": "assistant", "content": next(answers, "2")}
    return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})

app = web.Application()
app.add_routes([web.post("/v1/chat/completions", chat)])
web.run_app(app, port=int(os.environ["PORT"]), access_log=None)
"""


def gate(name, action, metric="passRate", **terms):
    rule = {"name": "rate", "metric": metric, "action": action} | ({"min": 1} if metric == "passRate" else {"max": 0})
    approval = {"groups": ["risk"], **terms}
    return manifest("Gate", name, rules=[rule], requires={"target": ["recorded", "container"]}, approval=approval)


def approve(kube, name, result, user="ann", member_of="risk", lasting=600, **spec):
    fields = {
        "gateResult": result,
        "gateResultUID": kube.get("gateresult", result)["metadata"]["uid"],
        "approver": user,
        "groups": [member_of],
        "rules": ["rate"],
        "decision": "conditionalGo",
        "reason": "known, and watched",
        "expiresAt": timestamp(datetime.now(UTC) + timedelta(seconds=lasting)),
    }
    body = json.dumps(manifest("Approval", name, **fields | spec))
    return kube.kubectl("create", f"--as={user}", f"--as-group={member_of}", "--filename=-", stdin=body, check=False)


def let_approve(kube):
    groups = [f"--group={group}" for group in ("risk", "sales", f"system:serviceaccounts:{kube.namespace}")]
    kube.kubectl("create", "rolebinding", "approvers", "--clusterrole=evalops-approver", *groups)


def decided(kube, result, decision):
    return kube.wait("gateresult", result, lambda found: found["status"]["decision"] == decision)


def checked(project, kube, gate_name, *options):
    ran = project.cli("check", "--gate", gate_name, "-n", kube.namespace, "-o", "json", *options)
    answer = json.loads(ran.out or ran.err)
    assert answer["allowed"] == (ran.code == 0)
    return answer["reason"]


def test_only_valid_approvals_lift_and_only_what_may_be_lifted(kube, project, monkeypatch):
    let_approve(kube)
    accounts = f"system:serviceaccounts:{kube.namespace}"
    kube.apply(
        *definitions(WRONG)[:2],
        manifest("Dataset", "grave", source={"inline": [WRONG[0] | {"risk": "critical"}]}),
        gate("two", "requireApproval", count=2, maxDuration="1h"),
        gate("hard", "block", allowExceptions=True),
        gate("pilot", "requireApproval", groups=[accounts]),
        run("rc", gates=["two", "hard", "pilot"], components={"v": "1"}),
        run("grave", gates=["hard"], datasets=["grave"], components={"v": "2"}),
    )
    ended(kube, "rc"), ended(kube, "grave")

    def check(gate_name, *options, version=1):
        return checked(project, kube, gate_name, "--component", f"v={version}", *options)

    assert "your own user name" in approve(kube, "forged", "rc.two", approver="bob").stderr
    assert "your own groups" in approve(kube, "forged", "rc.two", member_of="sales", groups=["risk"]).stderr
    kube.kubectl("create", "rolebinding", "author", "--clusterrole=admin", "--user=author")
    assert "cannot create" in approve(kube, "own", "rc.two", user="author", member_of="authors").stderr
    approve(kube, "outsider", "rc.two", user="sam", member_of="sales")
    approve(kube, "late", "rc.two", user="bob", lasting=-1)
    approve(kube, "long", "rc.two", user="bob", lasting=7200)
    approve(kube, "elsewhere", "rc.two", user="bob", gateResultUID="another")
    approve(kube, "critical", "grave.hard", decision="exception")
    approve(kube, "mild", "rc.hard")
    approve(kube, "ann", "rc.two"), approve(kube, "ann-again", "rc.two")
    reasons = {"outsider": "NotAnApprover", "late": "Expired", "long": "TooLong", "elsewhere": "OtherResult"}
    for name, reason in (reasons | {"critical": "NotLiftable", "mild": "WrongDecision", "ann": "Counted"}).items():
        with_reason(kube, "approval", name, reason)
    assert [check("two"), check("hard"), check("hard", version=2)] == ["ApprovalRequired", "Blocked", "Blocked"]
    healths = {each["metadata"]["name"]: argo_health(each) for each in kube.items("gateresults,approvals,gates")}
    shown = [healths[name] for name in ("rc.two", "rc.hard", "ann", "late", "two")]
    assert shown == ["Progressing", "Degraded", "Healthy", "Degraded", "Healthy"]
    longer = ("--type=merge", '--patch={"spec": {"expiresAt": "2099-01-01T00:00:00Z"}}')
    assert "cannot be changed" in kube.kubectl("patch", "approval", "ann", *longer, check=False).stderr

    approve(kube, "bob", "rc.two", user="bob"), approve(kube, "exception", "rc.hard", decision="exception")
    assert argo_health(decided(kube, "rc.two", "conditionalGo")) == "Healthy"
    excepted = decided(kube, "rc.hard", "exception")
    assert (excepted["status"]["outcome"], argo_health(excepted)) == ("blocked", "Healthy")
    assert [check("two"), check("hard"), check("hard", version=2)] == ["Approved", "Approved", "Blocked"]

    def by_command(*options):
        with monkeypatch.context() as patch:
            patch.setenv("KUBECONFIG", account_config(kube, project.folder, "default"))
            return project.cli("approve", *options, "--reason", "a pilot")

    assert by_command("rc.two").code == by_command("grave.hard", "--exception").code == 2
    assert by_command("rc.pilot", "--scope", "staff").code == 0
    assert argo_health(decided(kube, "rc.pilot", "limitedGo")) == "Progressing"
    scopes = [check("pilot"), check("pilot", "--scope", "all"), check("pilot", "--scope", "staff")]
    assert scopes == ["OutOfScope", "OutOfScope", "Approved"]
    assert by_command("rc.pilot", "--for", "8s").code == 0
    with_reason(kube, "evalrun", "rc", "Approved")
    with_reason(kube, "evalrun", "rc", "LimitedGo")

    assert project.cli("export", "rc", "-n", kube.namespace, "--output", "binder").code == 0
    kept = [json.loads(file.read_text()) for file in project.folder.glob("binder/**/approvals/*.json")]
    assert sorted(each["spec"]["approver"].partition(":")[0] for each in kept) == [*["ann"] * 3, "bob", *["system"] * 2]

    kube.kubectl("delete", "approval", "bob")
    assert check("two") == "ApprovalRequired"
    kube.kubectl("delete", "gateresult", "rc.hard", "--wait=false")
    with_reason(kube, "approval", "exception", "OtherResult")
    assert check("hard") == "Blocked"


def test_a_check_says_yes_only_by_the_newest_result_under_the_present_gate(kube, project):
    def check(gate_name="strict", *options, version=1):
        return checked(project, kube, gate_name, "--component", f"v={version}", *options)

    def candidate(name, **spec):
        return run(name, **{"gates": ["strict", "release"], "components": {"v": "1"}} | spec)

    kube.apply(*definitions(RIGHT), gate("strict", "block"), candidate("first"))
    kube.apply(manifest("Dataset", "hard", source={"inline": WRONG}), run("free", gates=[], components={"v": "2"}))
    ended(kube, "first")
    assert condition(ended(kube, "free"), "Ready")["reason"] == "NoGates"
    assert [check(), check("release"), check("other")] == ["Passed", "RecordedTarget", "NoResult"]
    assert [check(version=2), check(version=3), check("strict", "--max-age", "1ms")] == [
        "NoGates",
        "NoResult",
        "TooOld",
    ]

    kube.apply(gate("strict", "warn"))
    assert check() in ("Pending", "GateChanged")
    kube.apply(gate("strict", "block"), candidate("waiting", datasets=["absent"]))
    assert check() == "Pending"
    kube.kubectl("delete", "evalrun", "waiting")
    kube.until(lambda: check() == "Passed", "the first run to speak again")

    kube.kubectl("delete", "evalrun", "first")
    assert check() == "RunDeleted"
    kube.apply(candidate("older"))
    ended(kube, "older")
    kube.apply(candidate("first", datasets=["hard"]))
    assert check() in ("Pending", "Blocked")
    ended(kube, "first")
    kube.kubectl("delete", "evalrun", "first")
    assert check() == "Blocked"


def test_running_again_is_no_way_round_a_critical_failure(kube, serve):
    kube.apply(provider(serve(FLAKY_MODEL).url), *definitions([RIGHT[0] | {"risk": "critical"}]), model_run("a", "m"))
    assert ended(kube, "a")["status"]["summary"]["criticalFailures"] == 1
    kube.kubectl("delete", "evalrun", "a")
    mended = model_run("mended", "m")
    mended["spec"]["components"] = {"prompt": "v2"}
    kube.apply(model_run("again", "m"), mended)
    assert ended(kube, "again")["status"]["summary"]["passed"] == 1
    again = kube.get("gateresult", "again.release")
    assert (again["spec"]["earlierAttempts"], again["status"]["outcome"]) == (1, "blocked")
    assert [objection["reason"] for objection in again["status"]["objections"]] == ["EarlierCriticalFailure"]
    assert condition(ended(kube, "mended"), "Ready")["reason"] == "Passed"


@pytest.mark.disruptive
def test_an_approval_expires_while_the_operator_is_down(kube, system, project, build_image):
    spec = recipe("task.yaml")["spec"]["template"]["spec"]
    spec["target"]["container"]["image"] = build_image(AGENT, "refund-agent-v1", {"VERSION": "v1"})
    let_approve(kube)
    with promotion_policy(system):
        kube.apply(AGENT / "evaluation.yaml")
        kube.apply(gate("refund-release", "requireApproval", "latencyP95"), manifest("EvalRun", "rc", **spec))
        ended(kube, "rc")
        image = pulled(kube, "rc")
        kube.until(lambda: "no Ready verdict" in refusal(kube, deployment(image)), "the policy")
        kube.apply(deployment("example.com/agent:earlier", labelled=False))
        fresh = deployment(image) | {"metadata": {"name": "fresh", "labels": {"evalops.io/gate": "refund-release"}}}

        approve(kube, "brief", "rc.refund-release", lasting=15)
        expiry = decided(kube, "rc.refund-release", "conditionalGo")["status"]["expiresAt"]
        assert checked(project, kube, "refund-release", "--image", image) == "Approved"
        kube.until(lambda: not refusal(kube, deployment(image)) and not refusal(kube, fresh), "the list")
        with operator_down():
            time.sleep(max(0, moment(expiry) - time.time() + 0.1))
            assert kube.get("gateresult", "rc.refund-release")["status"]["decision"] == "conditionalGo"
            assert "no Ready verdict" in refusal(kube, deployment(image))
            assert "no Ready verdict" in refusal(kube, fresh)
            assert project.cli("wait", "rc", "-n", kube.namespace).code == 3
        assert checked(project, kube, "refund-release", "--image", image) == "ApprovalRequired"
    decided(kube, "rc.refund-release", "noGo")
    with_reason(kube, "approval", "brief", "Expired")


@pytest.mark.disruptive
def test_what_was_made_while_admission_was_off_never_counts(kube, system, project):
    def enforce(action):
        patch = json.dumps({"spec": {"validationActions": [action]}})
        system.kubectl("patch", "validatingadmissionpolicybinding", "evalops-approvals", "--patch", patch)

    def check():
        return checked(project, kube, "release", "--component", "v=1")

    let_approve(kube)
    kube.apply(*definitions(WRONG)[:2], gate("release", "requireApproval"), run("rc", components={"v": "1"}))
    ended(kube, "rc")
    enforce("Audit")
    try:
        kube.until(lambda: not approve(kube, "forged", "rc.release", approver="bob").returncode, "admission to stop")
        with_reason(kube, "approval", "forged", "Unverified")
        assert check() == "ApprovalRequired"
    finally:
        enforce("Deny")
        time.sleep(4)  # until then, no Approval is trusted
    assert check() == "ApprovalRequired"
    approve(kube, "honest", "rc.release")
    assert check() == "Approved"


def test_a_check_ignores_an_older_run_that_never_started_and_heeds_a_later_critical_failure(kube, serve, project):
    def candidate(name, **spec):
        made = model_run(name, "m")
        made["spec"] |= {"components": {"build": "7"}, **spec}
        return made

    def check():
        return checked(project, kube, "release", "--component", "build=7")

    right_once = FLAKY_MODEL.replace('["3"]', '["2"]').replace('answers, "2"', 'answers, "3"')
    kube.apply(provider(serve(right_once).url), *definitions([RIGHT[0] | {"risk": "critical"}]))
    kube.apply(candidate("mistyped", datasets=["absent"]))
    time.sleep(1.1)  # creation times are whole seconds
    kube.apply(candidate("good"))
    assert condition(ended(kube, "good"), "Ready")["reason"] == "Passed"
    kube.kubectl("patch", "evalrun", "mistyped", "--type=merge", "--patch", '{"spec": {"cancel": true}}')
    ended(kube, "mistyped")
    assert check() == "Passed"
    kube.apply(candidate("ungated", gates=[]))
    assert ended(kube, "ungated")["status"]["summary"]["criticalFailures"] == 1
    assert check() == "Blocked"
