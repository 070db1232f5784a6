"""All that a report says of a run as a whole. It is the JSON report, and what the other formats are drawn from."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

from evalops.analysis.comparison import changes
from evalops.api.base import timestamp
from evalops.api.plan import PinnedGate, Plan
from evalops.api.verdict import Verdict
from evalops.gates.doubts import rules_behind
from evalops.reports.figures import rule_interval, slice_charts
from evalops.reports.past_failures import STANDINGS, history
from evalops.reports.people import cards_of, decisions_of, review_of
from evalops.reports.survey import Survey
from evalops.text import as_text, shorten

CLUSTERS_SHOWN = 30
PAST_FAILURES_SHOWN = 200

Overview = dict[str, Any]


def overview_of(survey: Survey) -> Overview:
    run, plan, conclusion = survey.run, survey.run.plan, survey.run.conclusion
    clusters = survey.clusters.worst_first()
    creator, cards = cards_of(run)
    lost = None if survey.baseline or run.outcome == "reviewing" else plan.inputs.baseline
    return {
        **run.heading(),
        "mayBePromoted": run.standing == "passed",
        "explanation": run.explanation,
        "planDigest": plan.digest,
        "gates": [_gate(survey, *each) for each in zip(plan.inputs.gates, run.verdicts, strict=False)],
        "summary": conclusion and conclusion.summary.dump(),
        "evaluators": [each.dump() for each in conclusion.evaluators] if conclusion else [],
        "worst": [each.dump() for each in conclusion.worst] if conclusion else [],
        "counts": {name: int(rows.sum()) for name, rows in survey.groups.items()},
        "comparison": _comparison(survey),
        "lostBaseline": lost.name if lost else None,
        "windows": _windows(plan),
        "pastFailures": _past_failures(survey),
        "slices": [] if run.outcome == "reviewing" else slice_charts(survey),  # each would read as failing
        "clusters": clusters[:CLUSTERS_SHOWN],
        "moreClusters": len(clusters[CLUSTERS_SHOWN:]),
        "review": review_of(run),
        "decisions": decisions_of(run),
        "createdBy": creator,
        "pins": cards,
    }


def _windows(plan: Plan) -> list[dict[str, str]]:
    def at(seconds: float) -> str:
        return timestamp(datetime.fromtimestamp(seconds, UTC))

    pins = plan.inputs.datasets
    return [
        {"dataset": pin.name, "start": at(pin.window.start), "end": at(pin.window.end)} for pin in pins if pin.window
    ]


def _past_failures(survey: Survey) -> dict[str, Any] | None:
    if not survey.promoted:
        return None
    rows = history(survey.evidence, survey.run.plan, survey.promoted)
    counts = Counter(row["standing"] for row in rows)
    cases = [
        {name: row[name] for name in ("standing", "dataset", "caseId", "reason", "lastPassedIn")}
        | {"input": shorten(as_text(row["input"]), 200)}
        for row in rows[:PAST_FAILURES_SHOWN]
    ]
    return {"counts": {name: counts[name] for name in STANDINGS}, "cases": cases, "more": len(rows) - len(cases)}


def _gate(survey: Survey, gate: PinnedGate, verdict: Verdict) -> dict[str, Any]:
    rules = [
        {**result.dump(), "spec": rule.dump(), "interval": rule_interval(survey, rule, gate.spec.requires, result)}
        for rule, result in zip(rules_behind(gate.spec, verdict), verdict.rules, strict=True)
    ]
    return {**verdict.dump(), "rules": sorted(rules, key=lambda rule: rule["outcome"] == "passed")}


def _comparison(survey: Survey) -> dict[str, Any] | None:
    if not (survey.contrast and survey.baseline):
        return None
    plan, earlier = survey.run.plan, survey.baseline.plan
    comparison = survey.contrast.summary().model_copy(update={"changes": changes(earlier, plan), "more_changes": None})
    pinned = plan.inputs.baseline is not None and plan.inputs.baseline.uid == earlier.run.uid
    return {**comparison.dump(), "baselineUID": earlier.run.uid, "pinned": pinned}
