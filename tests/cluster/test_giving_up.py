"""Runs that are given up because the store cannot be read."""

import json

from tests.cluster.evaluations import assert_stalled, definitions, ended, outcome, run, with_reason
from tests.project import manifest

RUNS = ("pinned", "unpinned")


def test_a_run_that_is_given_up_stays_failed_and_no_older_pass_speaks_for_it(kube, system, project):
    def check(component):
        options = ("--gate=release", f"--component={component}=1", "-o", "json", "-n", kube.namespace)
        ran = project.cli("check", *options)
        assert ran.out, ran.err
        return ran.code == 0, json.loads(ran.out)["run"], json.loads(ran.out)["reason"]

    def attempt(name):
        return run(name, components={name: "1"}, execution={"startDeadline": "2s"})

    def set_mode(mode):
        folder = f"/var/lib/evalops/store/{kube.namespace}/runs"
        system.kubectl("exec", "deployment/evalops", "--", "chmod", mode, folder)

    *references, gate = definitions()
    gate["spec"]["requires"] = {"target": ["recorded"]}
    kube.apply(*references, gate, run("older", components=dict.fromkeys(RUNS, "1")))
    ended(kube, "older")
    assert check("pinned") == (True, "older", "Passed")
    holder = run("holder", execution={"pod": {"nodeSelector": {"disk": "none"}}})
    kube.apply(manifest("EvalPolicy", "one", quota={"runs": 1}), holder)
    kube.until(lambda: kube.items("jobs", "evalops.io/run=holder"), "the holder to take the only place")
    kube.apply(attempt("pinned"))
    with_reason(kube, "evalrun", "pinned", "RunQuota")

    set_mode("u-rwx")
    try:
        kube.kubectl("delete", "evalpolicy", "one")
        kube.apply(attempt("unpinned"))
        for name in RUNS:
            assert_stalled(kube, name, "GaveUp", "the store at", "startDeadline")
    finally:
        set_mode("u+rwx")
    assert check("unpinned") == (False, "unpinned", "Error")
    assert check("pinned")[:2] == (False, "pinned")

    # This has each looked at again, with a store that would let it run and pass.
    kube.kubectl("delete", "gateresults", *(f"{name}.release" for name in RUNS), "--wait=false")
    for name in RUNS:
        kube.wait("gateresult", f"{name}.release", lambda found: found["status"]["outcome"] == "error")
        assert_stalled(kube, name, "GaveUp")
        assert check(name) == (False, name, "Error")
        assert kube.items("jobs", f"evalops.io/run={name}") == []
    assert outcome(kube, "older") == "passed"
