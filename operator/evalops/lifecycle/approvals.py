"""From a verdict and its Approvals to a decision. No I/O, and the clock is an argument."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from evalops.api.approval import Approval, ApprovalTerms, DecisionName
from evalops.api.base import moment, timestamp
from evalops.api.fields import seconds
from evalops.api.verdict import Verdict
from evalops.lifecycle.conditions import Health
from evalops.text import plural


@dataclass(frozen=True)
class Decision:
    name: DecisionName
    note: str = ""  # what was approved, or what is lacking
    scopes: list[str] = field(default_factory=list)
    expires_at: str | None = None
    counted: list[Approval] = field(default_factory=list)

    @property
    def is_ready(self) -> bool:
        return self.name in ("go", "conditionalGo", "exception")


def unapproved(verdict: Verdict) -> Decision:
    return Decision("go" if verdict.outcome == "passed" else "noGo")


def is_vouched_for(made: str | None, guarded_since: float | None) -> bool:
    """Whether admission checked the names in an object that was made then."""
    return made is not None and guarded_since is not None and moment(made) >= guarded_since


def failing_rules(verdict: Verdict) -> dict[str, str]:
    return {rule.name: rule.outcome for rule in verdict.rules if rule.outcome in ("blocked", "approvalRequired")}


def obstacle(verdict: Verdict, terms: ApprovalTerms | None) -> tuple[str, str] | None:
    """Why no Approval can change this verdict's decision: a reason and a message."""
    if verdict.outcome == "passed":
        return "NotNeeded", "the gate passed"
    if verdict.objections:
        return "NotLiftable", f"no Approval lifts this: {verdict.objections[0].message}"
    unmeasured = any(rule.outcome == "error" or rule.incomplete for rule in verdict.rules)
    if verdict.outcome == "error" or unmeasured or not failing_rules(verdict):
        return "NotLiftable", "no Approval lifts an error; mend what was not measured, and run again"
    if terms is None:
        return "NoApprovers", "the Gate named no approvers when the run started; set its spec.approval, and run again"
    if verdict.outcome == "blocked" and not terms.allow_exceptions:
        return "NoExceptions", "a rule is blocked, and the Gate allowed no exceptions when the run started"
    return None


@dataclass(frozen=True)
class Hearing:
    """One GateResult's verdict, with the terms that its run pinned."""

    verdict: Verdict
    terms: ApprovalTerms | None
    result_uid: str
    guarded_since: float | None  # since when admission has vouched for approvers; None if it does not
    now: float

    def standing(self, approval: Approval) -> Health:
        """Ready if the Approval counts."""
        if fault := self._fault(approval):
            return Health("Stalled", *fault)
        assert self.terms
        spec, needed = approval.spec, plural(self.terms.count, "distinct approver")
        message = f"counts for {', '.join(spec.rules)} until {spec.expires_at}; each failing rule needs {needed}"
        return Health("Ready", "Counted", message)

    def _fault(self, approval: Approval) -> tuple[str, str] | None:
        spec, terms, made = approval.spec, self.terms, approval.metadata.creation_timestamp
        if spec.gate_result_uid != self.result_uid:
            return "OtherResult", f"it is for an earlier GateResult {spec.gate_result}; approve the present one"
        if made is None or not is_vouched_for(made, self.guarded_since):
            return "Unverified", "no admission policy vouched for its approver; set admission.enabled, and make it anew"
        if found := obstacle(self.verdict, terms):
            return found
        assert terms
        if not set(spec.groups) & set(terms.groups):
            return "NotAnApprover", f"the Gate takes Approvals only from {', '.join(terms.groups)}"
        failing = failing_rules(self.verdict)
        if strays := [rule for rule in spec.rules if rule not in failing]:
            return "RuleNotFailing", f"{strays[0]} is not among the failing rules, {', '.join(failing)}"
        if spec.decision != "exception" and any(failing[rule] == "blocked" for rule in spec.rules):
            return "WrongDecision", "a blocked rule takes the decision exception"
        if spec.decision == "exception" and self.verdict.outcome != "blocked":
            return "WrongDecision", "no rule is blocked; use conditionalGo or limitedGo"
        if moment(spec.expires_at) - moment(made) > seconds(terms.max_duration):
            return "TooLong", f"the Gate takes Approvals for at most {terms.max_duration}"
        if moment(spec.expires_at) <= self.now:
            return "Expired", f"it expired at {spec.expires_at}"
        return None

    def decide(self, approvals: Sequence[Approval]) -> Decision:
        if self.terms is None or obstacle(self.verdict, self.terms):
            return unapproved(self.verdict)
        counted = [approval for approval in approvals if self._fault(approval) is None]
        people = ", ".join(sorted({approval.spec.approver for approval in counted}))
        if until := self._covered_until(counted, None):
            name: DecisionName = "exception" if self.verdict.outcome == "blocked" else "conditionalGo"
            return Decision(name, f"approved by {people} until {until}", [], until, counted)
        named = sorted({approval.spec.scope for approval in counted if approval.spec.scope})
        if scopes := {scope: until for scope in named if (until := self._covered_until(counted, scope))}:
            until = min(scopes.values())
            note = f"approved by {people} for {', '.join(scopes)} only, until {until}"
            return Decision("limitedGo", note, list(scopes), until, counted)
        needed = f"each failing rule needs {plural(self.terms.count, 'approver')} from {', '.join(self.terms.groups)}"
        return Decision("noGo", needed + (f" (so far: {people})" if people else ""), counted=counted)

    def _covered_until(self, counted: Sequence[Approval], scope: str | None) -> str | None:
        """When the first failing rule runs short of approvers, or None if one is short now."""
        assert self.terms
        ends = []
        for rule in failing_rules(self.verdict):
            latest: dict[str, float] = {}
            for spec in (approval.spec for approval in counted):
                if rule in spec.rules and (spec.decision != "limitedGo" or spec.scope == scope):
                    latest[spec.approver] = max(latest.get(spec.approver, 0), moment(spec.expires_at))
            if len(latest) < self.terms.count:
                return None
            ends.append(sorted(latest.values())[-self.terms.count])
        return timestamp(datetime.fromtimestamp(min(ends), UTC))
