"""A gate's verdict."""

from evalops.analysis.bounded import clip, stored_size
from evalops.api.plan import Ending, PinnedGate
from evalops.api.verdict import FinalOutcome, RuleResult, Verdict
from evalops.gates.doubts import critical_doubt
from evalops.gates.facts import Facts
from evalops.gates.objections import objections
from evalops.gates.rules import SLICES_SHOWN, judge
from evalops.text import plural

PRECEDENCE: tuple[FinalOutcome, ...] = ("blocked", "error", "approvalRequired")

# With the objections and the conditions, this keeps a GateResult's status under 32 KiB.
_RULES_SIZE = 22_000


def decide(gate: PinnedGate, facts: Facts, ending: Ending | None) -> Verdict:
    """With no ending, the verdict if the run stopped now."""
    raised = list(objections(gate.spec, facts, ending))
    rules = [judge(rule, gate.spec.requires, facts) for rule in gate.spec.rules]
    rules += critical_doubt(gate.spec, facts.table)
    causes = [
        *((objection.outcome, objection.message) for objection in raised),
        *((rule.outcome, f"rule {rule.name}: {rule.message}") for rule in rules),
    ]
    outcome: FinalOutcome = next((each for each in PRECEDENCE if any(each == given for given, _ in causes)), "passed")
    if outcome == "passed":
        warnings = [rule.name for rule in rules if rule.outcome == "warning"]
        message = f"{plural(len(rules) - len(warnings), 'rule')} passed"
        message += f", with a warning from {', '.join(warnings)}" if warnings else ""
    else:
        messages = [message for given, message in causes if given == outcome]
        message = "; ".join(messages[:2]) + (f"; and {len(messages) - 2} more" if len(messages) > 2 else "")
    return Verdict(gate=gate.name, outcome=outcome, message=clip(message, 1000), rules=_fit(rules), objections=raised)


def _fit(rules: list[RuleResult]) -> list[RuleResult]:
    """Shows fewer slices until the rules fit in a status, beginning with those of rules that passed."""
    for passed in (True, False):
        for shown in reversed(range(SLICES_SHOWN)):
            if stored_size([rule.dump() for rule in rules]) <= _RULES_SIZE:
                return rules
            rules = [
                rule.model_copy(update={"slices": rule.slices[:shown] or None})
                if rule.slices and (rule.outcome == "passed") == passed
                else rule
                for rule in rules
            ]
    return rules
