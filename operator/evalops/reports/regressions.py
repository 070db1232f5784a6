"""Failures that become regression cases, and what has become of those since."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import islice
from typing import Any

from evalops.analysis.reasons import Reasons
from evalops.api.dataset import WITHHELD_PURPOSES
from evalops.api.evaluator import EvaluatorSpec
from evalops.api.fields import RISKS
from evalops.api.plan import Plan
from evalops.api.records import OUTCOME_RANK, Case, Result
from evalops.datasets.values import canonical
from evalops.reports.clusters import Clusters
from evalops.store.evidence import Evidence
from evalops.text import shorten
from evalops.traces.cases import NO_INPUT

LINEAGE = "promoted"  # the key in a case's metadata
RUNS_SEARCHED = 200
_UNTESTED = "no evaluator that failed it judged it again, and it was not held to checks or an expected of its own"
STANDINGS = ("came back", "still failing", "unknown", "fixed")
_NAMES_EXPECTED = re.compile(rb"""\{\{[^}]{0,200}\bexpected\b|[.(=] ?expected\b|\bexpected ?[.=\[]|\[\\?["']expected""")
_COMPARING = (
    "equals",
    "contains",
    "regex",
    "number",
    "jsonSchema",
    "toolCalls",
    "state",
)  # with no `value`, these take `expected`


def fingerprint(case: Case) -> str:
    """Equal for requests that differ only in letter case and spacing."""
    asked = case.input
    if isinstance(asked, str):
        asked = " ".join(unicodedata.normalize("NFKC", asked).casefold().split())
    return "failure-" + blake2b(canonical((asked, case.context, case.turns)), digest_size=6).hexdigest()


@dataclass
class Drafts:
    cases: list[Case] = field(default_factory=list)
    clusters: list[dict[str, Any]] = field(default_factory=list)  # worst first, each with how many were `drafted`
    left_out: Counter[str] = field(default_factory=Counter)  # by why


def _drafted(result: Result, plan: Plan, reason: str) -> Case:
    case, deciders = result.case, {each.name for each in plan.inputs.evaluators if not each.spec.advisory}
    failed_by = [each.evaluator for each in result.evaluations if each.outcome == result.outcome]
    lineage = {
        "run": plan.run.name,
        "runUID": plan.run.uid,
        "startedAt": plan.started_at,
        "dataset": result.dataset,
        "caseId": case.id,
        "reason": reason,
        "evaluators": [name for name in failed_by if name in deciders],
        "output": shorten(result.answer.output, 2000) if result.answer and result.answer.output else None,
        "occurrences": 1,
    }
    kept = {
        name: getattr(case, name) for name in ("input", "expected", "context", "tags", "scenario", "turns", "checks")
    }
    return Case(fingerprint(case), **kept, risk=case.risk, state="drafted", metadata=case.metadata | {LINEAGE: lineage})


def draft(plan: Plan, results: Iterable[Result], known: Container[str], per_cluster: int) -> Drafts:
    """`known` has the fingerprints of cases that exist. No limit leaves a critical failure out."""
    drafts, clusters, reasons, purposes = Drafts(), Clusters(plan), Reasons(plan), plan.inputs.purposes()
    chosen: dict[str, tuple[int, Case]] = {}
    sizes: Counter[int] = Counter()
    for result in (result for result in results if result.outcome in ("failed", "error")):
        if result.outcome == "error" and result.case.metadata.get("failed") is not True:
            drafts.left_out["of measurement, where the request did not crash"] += 1
            continue
        if purposes[result.dataset] in WITHHELD_PURPOSES:
            drafts.left_out["of holdout or redTeam Datasets"] += 1
            continue
        clusters.add(result)
        cluster, name = clusters.of_row[result.seq], fingerprint(result.case)
        if result.case.input in (None, NO_INPUT) and not result.case.turns:
            drafts.left_out["with no recorded input"] += 1
        elif name in known:
            drafts.left_out["in the file already"] += 1
        elif name in chosen:
            drafts.left_out["that repeat another"] += 1
            case = chosen[name][1]
            case.metadata[LINEAGE]["occurrences"] += 1
            case.risk = max(case.risk, result.case.risk, key=RISKS.index)
        elif sizes[cluster] >= per_cluster and not reasons.is_critical_failure(result):
            drafts.left_out["past --per-cluster"] += 1
        else:
            sizes[cluster] += 1
            chosen[name] = cluster, _drafted(result, plan, reasons.of(result))
    drafts.clusters = [cluster | {"drafted": sizes[cluster["id"]]} for cluster in clusters.worst_first()]
    places = {cluster["id"]: place for place, cluster in enumerate(drafts.clusters)}
    for cluster, case in sorted(chosen.values(), key=lambda each: (places[each[0]], each[1].id)):
        case.metadata[LINEAGE]["cluster"] = drafts.clusters[places[cluster]]["cause"]
        drafts.cases.append(case)
    return drafts


class Promoted(dict[tuple[str, str], Result]):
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


def _standing(result: Result, plan: Plan, passed_in: str | None) -> str:
    if result.outcome == "failed":
        return "came back" if passed_in else "still failing"
    return "fixed" if _is_fixed(result, plan) else "unknown"


def history(evidence: Evidence, plan: Plan, now: Promoted | None = None) -> list[dict[str, Any]]:
    """A row for each promoted case of the run, worst first. `now` saves reading its results again."""
    now, reasons = _promoted(evidence, plan) if now is None else now, Reasons(plan)
    failing = {key for key, result in now.items() if result.outcome == "failed"}
    passed_in: dict[tuple[str, str], str] = {}
    for earlier in _earlier(evidence, plan, {dataset for dataset, _ in failing}) if failing else ():
        for key, result in _promoted(evidence, earlier).items():
            if key in failing and _is_fixed(result, earlier):
                passed_in.setdefault(key, earlier.run.name)
        if len(passed_in) == len(failing):
            break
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
