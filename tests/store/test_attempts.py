import msgspec
import pytest

from evalops.api.plan import Plan
from evalops.lifecycle.ledger import Ledger
from evalops.store.attempts import Attempts
from evalops.store.directory import DirectoryStore
from evalops.store.evidence import Evidence
from evalops.store.lines import compress
from tests.gates.runs import plan_of, result

DIGEST = "sha256:" + "a" * 64
FAILED = result("x", {"check": "F", "tone": "P"}, risk="critical")


def plan(name, given=(FAILED,), container=None, **run):
    target = {"container": {"image": f"registry/agent@{DIGEST}", **(container or {})}}
    evaluators = {
        each.evaluator: {"checks": [{"type": "contains", "value": each.evaluator}]}
        for row in given
        for each in row.evaluations
    }
    return plan_of(list(given), name=name, target=target, evaluators=evaluators, **run)


def store_results(evidence, made, *given):
    Ledger(evidence.run(made.run.uid), made).accept(0, compress(msgspec.json.Encoder().encode_lines(given)))


def with_other_digest(made, evaluator):
    body = made.dump()
    next(each for each in body["inputs"]["evaluators"] if each["name"] == evaluator)["digest"] = "sha256:" + "b" * 64
    return Plan.model_validate(body)


@pytest.mark.parametrize(
    ("later", "blocked"),
    [
        (plan("again"), True),
        (plan("again", container={"resources": {"limits": {"memory": "3Gi"}}, "readyPath": "/up"}), True),
        (plan("again", container={"image": f"mirror/agent@{DIGEST}"}), True),
        (plan("again", [FAILED, result("y", {"more": "P"}, dataset="easy")]), True),
        (with_other_digest(plan("again"), "tone"), True),
        (with_other_digest(plan("again"), "check"), False),
        (plan("again", components={"prompt": "mended"}), False),
        (plan("first"), False),
    ],
)
def test_only_a_new_candidate_or_a_new_test_gets_round_a_critical_failure(tmp_path, later, blocked):
    evidence = Evidence(DirectoryStore(tmp_path), "team")
    store_results(evidence, plan("first"), FAILED)
    assert Attempts(evidence, later).others_with_critical_failure() == ["first"] * blocked


@pytest.mark.parametrize(("changed", "blocked"), [("tone", True), ("check", False)])
def test_in_an_ordinary_case_only_the_critical_evaluator_is_held_against_it(tmp_path, changed, blocked):
    evidence, failed = Evidence(DirectoryStore(tmp_path), "team"), result("x", {"check": "F", "tone": "F"})
    evaluators = {"check": {"severity": "critical"}, "tone": {}}
    first, again = (plan_of([failed], name=name, evaluators=evaluators) for name in ("first", "again"))
    store_results(evidence, first, failed)
    assert Attempts(evidence, with_other_digest(again, changed)).others_with_critical_failure() == ["first"] * blocked
