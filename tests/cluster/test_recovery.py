"""Kills, cancellation and lost state."""

import pytest

from tests.cluster.evaluations import (
    COUNTING_MODEL,
    await_operator,
    definitions,
    done_at_least,
    ended,
    live_pods,
    metric,
    model_run,
    operator_down,
    outcome,
    provider,
    questions,
    report_of,
    run,
    side_by_side,
    with_reason,
)
from tests.cluster.kube import condition

CASES, CONCURRENCY = 200, 4


def assert_each_counted_once(kube, project, name):
    summary = ended(kube, name)["status"]["summary"]
    assert (summary["passed"], summary["results"], outcome(kube, name)) == (CASES, CASES, "passed")
    stored = [result["input"] for result in project.results(name, "-n", kube.namespace)]
    assert sorted(stored) == sorted(row["input"] for row in questions(CASES))


def test_runners_that_are_killed_pay_only_for_what_was_in_flight(kube, serve, project):
    model = serve(COUNTING_MODEL)
    runs = ("killed", "jobless", "cancelled", "deleted")
    kube.apply(
        provider(model.url),
        provider(model.url, "limited", limits={"concurrency": 6}),
        *definitions(questions(CASES)),
        *(model_run(name, f"0.25-{name}", concurrency=CONCURRENCY, retries=0) for name in runs),
        # These share six places, which a run that cannot start must not hold.
        *(model_run(name, "0.2-limited", "limited", shards=2) for name in ("sharing-1", "sharing-2")),
        model_run("stuck", "0.2-limited", "limited", shards=4, pod={"nodeSelector": {"disk": "none"}}),
    )

    def kill_twice():
        done = 0
        for _ in range(2):
            done_at_least(kube, "killed", done + 10)
            kube.kubectl("delete", "pod", *live_pods(kube, "killed"))
            done = len(report_of(model)["calls"]["0.25-killed"])
        assert done < CASES

    def delete_job():
        done_at_least(kube, "jobless", 10)
        assert outcome(kube, "jobless") == "pending"
        kube.kubectl("delete", "job", "--selector=evalops.io/run=jobless", "--cascade=foreground", "--wait=false")

    def cancel():
        done_at_least(kube, "cancelled", 10)
        kube.kubectl("patch", "evalrun", "cancelled", "--type=merge", "--patch", '{"spec": {"cancel": true}}')

    def delete():
        done_at_least(kube, "deleted", 10)
        kube.kubectl("delete", "evalrun", "deleted")

    side_by_side(kill_twice, delete_job, cancel, delete)

    for name in ("killed", "jobless", "sharing-1", "sharing-2"):
        assert_each_counted_once(kube, project, name)
    report = report_of(model)
    assert sum(report["calls"]["0.25-killed"].values()) <= CASES + 2 * CONCURRENCY
    assert sum(report["calls"]["0.25-jobless"].values()) <= CASES + CONCURRENCY
    # Calls that are under way when a shard's share shrinks still finish, so a few may see more than six.
    crowds = sorted(report["crowds"]["0.2-limited"])
    assert crowds[-len(crowds) // 20] == 6

    status = ended(kube, "cancelled")["status"]
    assert (status["phase"], outcome(kube, "cancelled")) == ("Cancelled", "error")
    assert 10 <= status["summary"]["passed"] == status["progress"]["done"] < CASES
    kept = project.results("deleted", "-n", kube.namespace)
    assert 10 <= sum(result["outcome"] == "passed" for result in kept) < len(kept) == CASES
    assert kube.get("gateresult", "deleted.release") is None
    assert live_pods(kube, "cancelled") + live_pods(kube, "deleted") == []

    assert len(live_pods(kube, "stuck")) == 4
    kube.kubectl("delete", "namespace", kube.namespace, "--timeout=150s")


@pytest.mark.disruptive
def test_a_killed_operator_repeats_nothing(kube, new_namespace, system, serve, project):
    model, forgotten = serve(COUNTING_MODEL), new_namespace()
    forgotten.apply(*definitions(), run("finished"))
    kube.apply(provider(model.url), *definitions(questions(CASES)))
    kube.apply(model_run("candidate", "0.25", shards=2, concurrency=CONCURRENCY))
    finished = ended(forgotten, "finished")
    forgotten.kubectl("delete", "jobs", "--all")
    forgotten.kubectl("delete", "dataset", "cases")
    system.kubectl("exec", "deployment/evalops", "--", "rm", "-r", f"/var/lib/evalops/store/{forgotten.namespace}")

    assert done_at_least(kube, "candidate", 20)["status"]["phase"] == "Running"
    dataset = kube.get("dataset", "cases")
    system.kubectl("delete", "pods", "--all", "--grace-period=1")
    await_operator()

    assert_each_counted_once(kube, project, "candidate")
    assert sum(report_of(model)["calls"]["0.25"].values()) == CASES
    assert metric("evalops_results_stored_total") > 0, "the run ended before the operator was killed"
    assert kube.get("dataset", "cases") == dataset
    assert forgotten.get("evalrun", "finished") == finished
    assert forgotten.items("jobs") == []

    # With neither its evidence nor its GateResult, nothing is left to show that it passed.
    forgotten.kubectl("delete", "gateresult", "finished.release", "--wait=false")
    with_reason(forgotten, "evalrun", "finished", "EvidenceLost")
    assert outcome(forgotten, "finished") == "error"
    assert condition(forgotten.get("evalrun", "finished"), "Ready")["status"] == "False"
    assert forgotten.items("jobs") == []


@pytest.mark.disruptive
def test_a_run_removed_by_force_leaves_no_verdict_behind(kube):
    names = ("gone", "reused")
    kube.apply(*definitions(), *map(run, names))
    for name in names:
        ended(kube, name)
        assert outcome(kube, name) == "passed"
    with operator_down():
        for name in names:
            kube.kubectl("patch", "evalrun", name, "--type=merge", '--patch={"metadata": {"finalizers": null}}')
            kube.kubectl("delete", "evalrun", name, "--cascade=orphan")
        kube.apply(run("reused", gates=["missing"]))
        assert len(kube.items("gateresults")) == len(names)
    kube.until(lambda: kube.items("gateresults") == [], "the orphans to go")
