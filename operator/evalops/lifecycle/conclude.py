"""From a run's stored results to its summary and verdicts."""

from collections.abc import Iterable

from evalops.analysis.comparison import Contrast
from evalops.analysis.summary import Totals, summarize, summarize_evaluators
from evalops.analysis.table import NOT_RUN, Table, tabulate
from evalops.api.gate import Rule
from evalops.api.plan import Conclusion, Ending, Plan
from evalops.api.records import Result
from evalops.errors import UnavailableError
from evalops.gates.decide import decide
from evalops.gates.facts import Facts
from evalops.gates.watcher import Watcher
from evalops.store.evidence import Evidence


def conclude(evidence: Evidence, plan: Plan) -> Conclusion:
    """The stored conclusion of a run that has ended, which is made first if there is none. It blocks."""
    run = evidence.run(plan.run.uid)
    return run.conclusion() or run.save_conclusion(recompute(evidence, plan))


def recompute(evidence: Evidence, plan: Plan) -> Conclusion:
    """What the stored results give. It neither reads nor writes a stored conclusion."""
    run = evidence.run(plan.run.uid)
    if (ending := run.final_ending(plan)) is None:
        raise UnavailableError(f"run {plan.run.name} has not ended, so it has no conclusion yet")
    return conclusion_of(plan, ending, run.results(plan, NOT_RUN), _baseline(evidence, plan))


def conclusion_of(plan: Plan, ending: Ending, results: Iterable[Result], baseline: Table | None) -> Conclusion:
    """`results` has one for each planned trial, in any order."""
    table, totals = Table(plan, rules_of(plan), named=baseline is not None, timed=True), Totals(plan)
    for result in results:
        table.add(result)
        totals.add(result)
    facts = Facts(table, baseline)
    return Conclusion(
        ending=ending,
        summary=summarize(table, totals, Contrast(table, baseline).summary() if baseline else None),
        evaluators=summarize_evaluators(table, totals),
        verdicts=[decide(gate, facts, ending) for gate in plan.inputs.gates],
        worst=totals.worst(),
    )


def watch(evidence: Evidence, plan: Plan) -> Watcher:
    """A watcher that knows the results stored so far. It blocks while it reads them and the work lists."""
    table = tabulate(plan, evidence.run(plan.run.uid).results(plan, NOT_RUN), rules_of(plan), named=False)
    return Watcher(Facts(table, _baseline(evidence, plan)))


def rules_of(plan: Plan) -> list[Rule]:
    return [rule for gate in plan.inputs.gates for rule in gate.spec.rules]


def _baseline(evidence: Evidence, plan: Plan) -> Table | None:
    if (pinned := plan.inputs.baseline) is None:
        return None
    run = evidence.run(pinned.uid)
    earlier = run.started_plan()
    # Where cases are paired, only the candidate is sliced.
    compared = (rule for rule in rules_of(plan) if rule.needs_baseline)
    rules = [rule if rule.unpaired else rule.model_copy(update={"by": None}) for rule in compared]
    return tabulate(earlier, run.results(earlier, NOT_RUN), rules)
