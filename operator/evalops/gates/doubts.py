"""What a judge's word is worth without a current, passing calibration: an approval, at best."""

from itertools import count

from evalops.analysis.bounded import clip
from evalops.analysis.metrics import UNJUDGED
from evalops.analysis.samples import View
from evalops.analysis.table import FAILED, Table, codes
from evalops.api.gate import GateSpec, Requires, Rule
from evalops.api.verdict import RuleResult, Verdict
from evalops.gates.facts import Facts, evaluators_seen

_CRITICAL_RULE = "no-critical-failure"


def doubt_of(rule: Rule, requires: Requires, facts: Facts) -> str | None:
    """Why the rule's figure is not to be trusted, if it is not."""
    if rule.metric in UNJUDGED:
        return None
    seen = {each.name for each in evaluators_seen(rule, requires, facts.table.evaluators.values())}
    if doubted := seen & facts.table.plan.uncalibrated():
        return f"judge {min(doubted)} has no current, passing calibration"
    if rule.needs_baseline and facts.baseline and (doubted := seen & facts.baseline.plan.uncalibrated()):
        return (
            f"judge {min(doubted)} had no passing calibration in baseline {facts.baseline.plan.run.name} (rescore it)"
        )
    return None


def critical_rule(gate: GateSpec) -> Rule:
    """Every gate's own check for critical failures, under a name that none of its rules has."""
    taken = {rule.name for rule in gate.rules}
    names = (f"{_CRITICAL_RULE}-{number}" if number > 1 else _CRITICAL_RULE for number in count(1))
    return Rule(name=next(name for name in names if name not in taken), metric="criticalFailures", max=0)


def critical_doubt(gate: GateSpec, table: Table) -> list[RuleResult]:
    """The check for critical failures as a rule for an Approval to name, if it rests on an uncalibrated judge."""
    judges = sorted(table.plan.uncalibrated().intersection(table.deciders))
    judges = [name for name in judges if _judges_critical_results(name, table)]
    if not judges or FAILED in View(table).critical_outcomes:
        return []
    others = f" (like {', '.join(judges[1:])})" if judges[1:] else ""
    message = (
        f"judge {judges[0]}{others} has no current, passing calibration, and only its word says that nothing "
        "critical failed; calibrate it, or approve this rule"
    )
    return [RuleResult(name=critical_rule(gate).name, outcome="approvalRequired", message=clip(message, 400))]


def _judges_critical_results(name: str, table: Table) -> bool:
    applies = codes(table.outcomes[name]) > 0
    is_grave = table.evaluators[name].spec.severity == "critical"
    return bool(applies.any() if is_grave else codes(table.critical_case)[applies].any())


def rules_behind(gate: GateSpec, verdict: Verdict) -> list[Rule]:
    """The rule that each of the verdict's results is of."""
    return [*gate.rules, critical_rule(gate)][: len(verdict.rules)]
