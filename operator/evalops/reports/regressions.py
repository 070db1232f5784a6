"""Failures that become regression cases, and what has become of those since."""

import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import islice
from typing import Any

from evalops.analysis.reasons import Reasons
from evalops.api.dataset import WITHHELD_PURPOSES
from evalops.api.fields import RISKS
from evalops.api.plan import Plan
from evalops.api.records import OUTCOME_RANK, Case, Outcome, Result
from evalops.datasets.values import canonical
from evalops.reports.clusters import Clusters
from evalops.store.evidence import Evidence
from evalops.text import shorten

LINEAGE = "promoted"  # the key in a case's metadata
RUNS_SEARCHED = 200
STANDINGS = ("came back", "still failing", "unknown", "fixed")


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
    case = result.case
    lineage = {
        "run": plan.run.name,
        "runUID": plan.run.uid,
        "startedAt": plan.started_at,
        "dataset": result.dataset,
        "caseId": case.id,
        "reason": reason,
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
    for result in (result for result in results if result.outcome == "failed"):
        if purposes[result.dataset] in WITHHELD_PURPOSES:
            drafts.left_out["of holdout or redTeam Datasets"] += 1
            continue
        clusters.add(result)
        cluster, name = clusters.of_row[result.seq], fingerprint(result.case)
        if result.case.input is None and not result.case.turns:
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


def _promoted(results: Iterable[Result]) -> dict[tuple[str, str], Result]:
    """Each promoted case's worst trial."""
    worst: dict[tuple[str, str], Result] = {}
    for result in results:
        if isinstance(result.case.metadata.get(LINEAGE), dict):
            key = result.dataset, result.case.id
            worst[key] = max(worst.get(key, result), result, key=lambda each: OUTCOME_RANK[each.outcome])
    return worst


def _earlier(evidence: Evidence, plan: Plan, datasets: set[str]) -> Iterator[Plan]:
    """The runs on one of these Datasets that had ended when this one began, and still have results. Newest first."""

    def had_ended(earlier: Plan) -> bool:
        conclusion = evidence.run(earlier.run.uid).conclusion()
        return conclusion is not None and (conclusion.ending.at or "") <= plan.started_at

    uids = evidence.run_uids()
    plans = (evidence.run(uid).plan() for uid in uids[uids.index(plan.run.uid) + 1 :])
    related = (each for each in plans if each and datasets & each.inputs.purposes().keys())
    return islice(filter(had_ended, related), RUNS_SEARCHED)


def _standing(outcome: Outcome, passed_in: str | None) -> str:
    if outcome == "failed":
        return "came back" if passed_in else "still failing"
    return "fixed" if outcome == "passed" else "unknown"


def history(evidence: Evidence, plan: Plan) -> list[dict[str, Any]]:
    """A row for each promoted case of the run, worst first."""
    now, reasons = _promoted(evidence.run(plan.run.uid).results(plan, "not run")), Reasons(plan)
    failing = {key for key, result in now.items() if result.outcome == "failed"}
    passed_in: dict[tuple[str, str], str] = {}
    for earlier in _earlier(evidence, plan, {dataset for dataset, _ in failing}) if failing else ():
        for key, result in _promoted(evidence.run(earlier.run.uid).results(earlier, "not run")).items():
            if key in failing and result.outcome == "passed":
                passed_in.setdefault(key, earlier.run.name)
        if len(passed_in) == len(failing):
            break
    rows = [
        {
            "standing": _standing(result.outcome, passed_in.get(key)),
            "dataset": result.dataset,
            "caseId": result.case.id,
            "input": result.case.input,
            "reason": None if result.outcome == "passed" else reasons.of(result),
            "lastPassedIn": passed_in.get(key),
            LINEAGE: result.case.metadata[LINEAGE],
        }
        for key, result in sorted(now.items())
    ]
    return sorted(rows, key=lambda row: STANDINGS.index(row["standing"]))
