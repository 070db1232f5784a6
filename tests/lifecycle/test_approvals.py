"""The decision function, on seeded random verdicts and Approvals."""

from dataclasses import replace
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from evalops.api.approval import Approval, ApprovalSpec, ApprovalTerms
from evalops.api.base import Metadata, moment, timestamp
from evalops.api.verdict import Objection, RuleResult, Verdict
from evalops.lifecycle.approvals import Hearing

NOW = 1_800_000_000
STRENGTH = {"noGo": 0, "limitedGo": 1, "conditionalGo": 2, "exception": 2, "go": 3}
seeded = settings(max_examples=150, derandomize=True, deadline=None)


def at(offset):
    return timestamp(datetime.fromtimestamp(NOW + offset, UTC))


def approval(approver="ann", decision="conditionalGo", rules=("a",), lasting=100, made=-10, **spec):
    fields = {"gate_result": "rc.release", "gate_result_uid": "uid", "groups": ["risk"], "reason": "known"}
    fields |= {"scope": "pilot"} if decision == "limitedGo" else {}
    made_spec = ApprovalSpec(
        approver=approver, decision=decision, rules=list(rules), expires_at=at(lasting), **fields | spec
    )
    return Approval(metadata=Metadata(name="any", creation_timestamp=at(made)), spec=made_spec)


def hearing(*outcomes, count=1, exceptions=True):
    outcome = next((each for each in ("blocked", "error", "approvalRequired") if each in outcomes), "passed")
    rules = [RuleResult(name=name, outcome=each, message="") for name, each in zip("abc", outcomes, strict=False)]
    terms = ApprovalTerms(groups=["risk"], count=count, max_duration="1h", allow_exceptions=exceptions)
    return Hearing(Verdict(gate="release", outcome=outcome, message="", rules=rules), terms, "uid", NOW - 1000, NOW)


failures = st.sampled_from(["approvalRequired", "blocked"])
hearings = st.builds(hearing, failures, failures, count=st.integers(1, 2))
approvals = st.lists(
    st.builds(
        approval,
        st.sampled_from(["ann", "bob", "cy"]),
        st.sampled_from(["conditionalGo", "limitedGo", "exception"]),
        st.sampled_from(["a", "b", "ab"]),
        st.sampled_from([0, 50, 100, 200]),
    ),
    min_size=3,
    max_size=10,
)


def test_all_five_decisions():
    assert hearing("passed", "warning").decide([]).name == "go"
    assert hearing("approvalRequired").decide([]).name == "noGo"
    assert hearing("approvalRequired").decide([approval()]).name == "conditionalGo"
    assert hearing("approvalRequired").decide([approval(decision="limitedGo")]).scopes == ["pilot"]
    assert hearing("blocked").decide([approval(decision="exception")]).name == "exception"
    assert hearing("blocked", exceptions=False).decide([approval(decision="exception")]).name == "noGo"
    assert replace(hearing("approvalRequired"), terms=None).decide([approval()]).name == "noGo"


def test_the_narrowest_approval_that_is_needed_limits_the_decision():
    two, limited = hearing("approvalRequired", count=2), approval("bob", "limitedGo")
    assert two.decide([approval(), limited]).name == "limitedGo"
    assert two.decide([approval(), limited, approval("cy")]).name == "conditionalGo"
    assert two.decide([approval(decision="limitedGo", scope="staff"), limited]).name == "noGo"
    mixed = [approval(decision="exception"), approval(decision="limitedGo", rules="b")]
    assert hearing("blocked", "approvalRequired").decide(mixed).name == "limitedGo"


@seeded
@given(hearings, approvals)
def test_a_decision_has_enough_distinct_people_for_each_rule_and_lasts_exactly_until_its_expiry(heard, made):
    decision = heard.decide(made)
    assert decision.name == heard.decide(made[::-1] + made).name
    if decision.name == "noGo":
        return
    for rule in heard.verdict.rules:
        specs = [each.spec for each in made if rule.name in each.spec.rules and moment(each.spec.expires_at) > NOW]
        specs = [spec for spec in specs if rule.outcome != "blocked" or spec.decision == "exception"]
        specs = [spec for spec in specs if decision.name == "limitedGo" or spec.scope is None]
        assert len({spec.approver for spec in specs}) >= heard.terms.count
    end = moment(decision.expires_at)
    assert replace(heard, now=end - 1).decide(made).name == decision.name
    assert STRENGTH[replace(heard, now=end).decide(made).name] < STRENGTH[decision.name]


@seeded
@given(hearings, approvals, st.integers(0, 300))
def test_neither_time_nor_a_withdrawal_strengthens_a_decision(heard, made, later):
    assert STRENGTH[replace(heard, now=NOW + later).decide(made[1:]).name] <= STRENGTH[heard.decide(made).name]


@seeded
@given(hearings, approvals)
def test_one_flaw_voids_any_set_of_approvals(heard, made):
    made = [*made, *(approval(name, decision, "ab") for name in "xy" for decision in ("exception", "conditionalGo"))]
    assert heard.decide(made).is_ready
    verdict, (first, second) = heard.verdict, heard.verdict.rules
    objection = Objection(reason="CriticalFailures", outcome="blocked", message="")
    changes = [
        {"objections": [objection]},
        {"rules": [first, second, RuleResult(name="c", outcome="error", message="")]},
        {"rules": [first.model_copy(update={"incomplete": True}), second]},
        {"outcome": "error"},
    ]
    flawed = [
        *(replace(heard, verdict=verdict.model_copy(update=change)) for change in changes),
        *(
            replace(heard, terms=heard.terms.model_copy(update=t))
            for t in ({"groups": ["law"]}, {"max_duration": "9s"})
        ),
        replace(heard, result_uid="successor"),
        replace(heard, guarded_since=None),
        replace(heard, guarded_since=NOW),
        replace(heard, now=NOW + 200),
    ]
    for each in flawed:
        assert each.decide(made).name == "noGo"
        assert {each.standing(one).state for one in made} == {"Stalled"}


def test_only_a_limited_go_is_held_to_its_scope():
    noted = approval(decision="conditionalGo")
    noted = noted.model_copy(update={"spec": type(noted.spec).model_validate(noted.spec.dump() | {"scope": "pilot"})})
    assert hearing("approvalRequired").decide([noted]).name == "conditionalGo"
