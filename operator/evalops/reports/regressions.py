"""Failures that become regression cases."""

import unicodedata
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

from evalops.analysis.reasons import Reasons
from evalops.api.dataset import WITHHELD_PURPOSES
from evalops.api.fields import RISKS
from evalops.api.plan import Plan
from evalops.api.records import Case, Result
from evalops.datasets.values import canonical
from evalops.reports.clusters import Clusters
from evalops.reports.past_failures import LINEAGE
from evalops.text import shorten
from evalops.traces.cases import NO_INPUT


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
