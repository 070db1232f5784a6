"""What has become of the failures that were promoted to regression cases."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from evalops.analysis.reasons import Reasons
from evalops.api.evaluator import EvaluatorSpec
from evalops.api.plan import Plan
from evalops.api.records import OUTCOME_RANK, Case, Result
from evalops.datasets.values import canonical
from evalops.store.evidence import Evidence

Key = tuple[str, str]

LINEAGE = "promoted"  # the key in a case's metadata
RUNS_SEARCHED = 200
_UNTESTED = "no evaluator that failed it judged it again, and it was not held to checks or an expected of its own"
STANDINGS = ("came back", "still failing", "unknown", "fixed")
_NAMES_EXPECTED = re.compile(rb"""\{\{[^}]{0,200}\bexpected\b|[.(=] ?expected\b|\bexpected ?[.=\[]|\[\\?["']expected""")
# With no `value`, these take `expected`.
_COMPARING = ("equals", "contains", "regex", "number", "jsonSchema", "toolCalls", "state")


class Promoted(dict[Key, Result]):
    """Each promoted case's worst trial, by dataset and id."""

    def add(self, result: Result) -> None:
        if isinstance(result.case.metadata.get(LINEAGE), dict):
            key = result.dataset, result.case.id
            self[key] = max(self.get(key, result), result, key=lambda each: OUTCOME_RANK[each.outcome])


def _promoted(evidence: Evidence, plan: Plan) -> Promoted:
    found = Promoted()
    for result in evidence.run(plan.run.uid).results(plan, "not run"):
        found.add(result)
    return found


def _fixed_in(evidence: Evidence, plan: Plan, sought: set[Key]) -> Iterator[Key]:
    """It stops reading once each has a trial that did not pass."""
    found, undecided = Promoted(), set(sought)
    for result in evidence.run(plan.run.uid).results(plan, "not run"):
        if (key := (result.dataset, result.case.id)) in undecided:
            found.add(result)
            if result.outcome != "passed":
                undecided.remove(key)
            if not undecided:
                break
    return (key for key in undecided & found.keys() if _is_fixed(found[key], plan))


def _reads_own_terms(spec: EvaluatorSpec, case: Case) -> bool:
    """Whether it holds an answer to the case's own `checks` or `expected`."""
    checks = [check.dump() for check in spec.checks or ()]
    if case.checks and any(check["type"] == "fromCase" for check in checks):
        return True
    if case.expected is None:
        return False
    by_default = spec.retrieval or any(check["type"] in _COMPARING and "value" not in check for check in checks)
    return bool(by_default or _NAMES_EXPECTED.search(canonical(spec.dump()[spec.kind])))


def _is_fixed(result: Result, plan: Plan) -> bool:
    """A pass from evaluators that could not have seen the failure shows nothing."""
    if result.outcome != "passed":
        return False
    failed_by = result.case.metadata[LINEAGE].get("evaluators")
    passed = {each.evaluator for each in result.evaluations if each.outcome == "passed"}
    return any(
        (isinstance(failed_by, list) and each.name in failed_by) or _reads_own_terms(each.spec, result.case)
        for each in plan.inputs.evaluators
        if each.name in passed
    )


def _earlier(evidence: Evidence, plan: Plan, datasets: set[str]) -> Iterator[Plan]:
    """The runs on one of these Datasets that had ended when this one began, and still have results. Newest first."""

    def had_ended(earlier: Plan) -> bool:
        conclusion = evidence.run(earlier.run.uid).conclusion()
        return conclusion is not None and (conclusion.ending.at or "") <= plan.started_at

    uids = evidence.run_uids()
    older = uids[uids.index(plan.run.uid) + 1 :] if plan.run.uid in uids else uids
    plans = (evidence.run(uid).plan() for uid in older)
    related = (each for each in plans if each and datasets & each.inputs.purposes().keys())
    return islice(filter(had_ended, related), RUNS_SEARCHED)


def _last_passes(evidence: Evidence, plan: Plan, failing: dict[Key, Result]) -> dict[Key, str]:
    """The newest earlier run in which each was fixed. None from before the failure itself can have had its case."""
    since = {key: str(each.case.metadata[LINEAGE].get("startedAt") or "") for key, each in failing.items()}
    passed_in: dict[Key, str] = {}
    for earlier in _earlier(evidence, plan, {dataset for dataset, _ in failing}) if failing else ():
        if not (sought := {key for key in since if key not in passed_in and since[key] <= earlier.started_at}):
            break
        passed_in |= dict.fromkeys(_fixed_in(evidence, earlier, sought), earlier.run.name)
    return passed_in


def _standing(result: Result, plan: Plan, passed_in: str | None) -> str:
    if result.outcome == "failed":
        return "came back" if passed_in else "still failing"
    return "fixed" if _is_fixed(result, plan) else "unknown"


def history(evidence: Evidence, plan: Plan, now: Promoted | None = None) -> list[dict[str, Any]]:
    """A row for each promoted case of the run, worst first. `now` saves reading its results again."""
    now, reasons = _promoted(evidence, plan) if now is None else now, Reasons(plan)
    passed_in = _last_passes(evidence, plan, {key: each for key, each in now.items() if each.outcome == "failed"})
    rows = [
        {
            "standing": (standing := _standing(result, plan, passed_in.get(key))),
            "dataset": result.dataset,
            "caseId": result.case.id,
            "input": result.case.input,
            "reason": reasons.of(result) if result.outcome != "passed" else None if standing == "fixed" else _UNTESTED,
            "lastPassedIn": passed_in.get(key),
            LINEAGE: result.case.metadata[LINEAGE],
        }
        for key, result in sorted(now.items())
    ]
    return sorted(rows, key=lambda row: STANDINGS.index(row["standing"]))
