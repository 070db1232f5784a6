import pytest

from evalops.api.plan import Plan
from evalops.store.attempts import Attempts
from evalops.store.directory import DirectoryStore
from evalops.store.evidence import Evidence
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
    Attempts(evidence, plan("first")).record_critical_failures([FAILED])
    assert Attempts(evidence, later).others_with_critical_failure() == ["first"] * blocked
