"""The release memo: use case, scope, evidence, decision, conditions and expiry."""

import re
from collections.abc import Iterator
from typing import Any

from evalops.api.plan import PinnedEvaluator, Plan
from evalops.binder.checksums import UNSIGNED
from evalops.binder.cover import EVIDENCE, Cover
from evalops.lifecycle.history import History
from evalops.reports.markdown import (
    code,
    comparison_lines,
    decision_lines,
    figures_line,
    gate_lines,
    review_lines,
    window_lines,
)
from evalops.reports.overview import Overview
from evalops.reports.subject import HEADLINES, Subject

_WHOLE = 4096  # no card's text is longer
_NARROWEST_FIRST = ("noGo", "limitedGo", "exception", "conditionalGo", "go")
_UNRECORDED = "not recorded"


def memo_of(run: Subject, overview: Overview, cover: Cover) -> str:
    sections = {
        "Decision": _decision(run, overview),
        "Use case": _use_cases(run.plan),
        "Scope": _scope(run, overview),
        "Evidence": _evidence(run.plan, overview),
        "Conditions": _conditions(run, overview),
        "Expiry": _expiry(run),
        "This binder": _binder(cover),
    }
    lines = [f"# Release memo: {code(run.plan.run.name)}"]
    for title, section in sections.items():
        lines += ["", f"## {title}", "", *section]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines) + "\n")


def _facts(facts: dict[str, str | None]) -> Iterator[str]:
    return (f"- {name}: {code(value, _WHOLE)}" for name, value in facts.items() if value)


def _decision(run: Subject, overview: Overview) -> Iterator[str]:
    decisions = {run.decision(verdict.gate) for verdict in run.verdicts}
    decision = next((each for each in _NARROWEST_FIRST if each in decisions), "noGo")
    yield f"**{decision}**. {HEADLINES[run.standing]}: {code(run.explanation, _WHOLE)}"
    for each in overview["decisions"]:
        yield from decision_lines(each, _WHOLE)


def _use_cases(plan: Plan) -> Iterator[str]:
    stated = {gate.name: gate.spec.use_case for gate in plan.inputs.gates if gate.spec.use_case}
    if not stated:
        yield "No gate of this run states one."
    for gate, use in stated.items():
        yield from ("", f"Gate {code(gate)} is for {code(use.id)}.", "")
        yield from _facts(
            {"Risk tier": use.risk_tier, "Approved use": use.approved_use, "Prohibited use": use.prohibited_use}
        )


def _scope(run: Subject, overview: Overview) -> Iterator[str]:
    plan, entry = run.plan, History().entry(run.folder)
    target, rescored = plan.candidate.target, plan.inputs.rescored
    yield from ("The decision is about this candidate alone.", "")
    yield from window_lines(overview["windows"])
    yield from _facts(
        {
            "Target": f"{target.kind} {target.name or ''}",
            "Image pulled": entry.digest if entry else None,
            "Answers taken from": f"{rescored.name} ({rescored.uid})" if rescored else None,
            "Run": f"{plan.run.name} ({plan.run.uid})",
            "Created by": overview["createdBy"] or _UNRECORDED,
            "Started": plan.started_at,
            "Plan digest": plan.digest,
            "Earlier attempts": str(plan.earlier_attempts or ""),
        }
    )
    yield from (f"- Component {code(name)}: {code(value)}" for name, value in plan.candidate.components.items())


def _evidence(plan: Plan, overview: Overview) -> Iterator[str]:
    yield figures_line(overview["summary"])
    for gate in overview["gates"]:
        yield from gate_lines(gate)
    if overview["comparison"]:
        yield from comparison_lines(overview["comparison"])
    if overview["review"]:
        yield from review_lines(overview["review"])
    judging = zip(plan.inputs.evaluators, overview["evaluators"], strict=True)
    for pin in overview["pins"]:
        yield from _card(pin)
        if pin["kind"] == "Evaluator":
            evaluator, figures = next(judging)
            yield from _evaluator(evaluator)
            yield "- Results: {passed:,} passed, {failed:,} failed, {errored:,} errored".format(**figures)


def _card(pin: dict[str, Any]) -> Iterator[str]:
    yield from ("", f"### {pin['kind']} {code(pin['name'])}", "")
    card = {re.sub("([A-Z])", r" \1", name).capitalize(): text for name, text in pin["card"].items()}
    created = pin["createdBy"] or _UNRECORDED
    yield from _facts({**card, "Created by": created, "Version": pin["version"], "Digest": pin["digest"]})


def _evaluator(evaluator: PinnedEvaluator) -> Iterator[str]:
    spec = evaluator.spec
    calibration = "none" if spec.any_judge else None
    if found := evaluator.calibration:
        calibration = (
            f"{found.outcome} at {found.calibrated_at} in run {found.run_uid}: agreement {found.agreement:.3f}, "
            f"kappa {found.kappa:.3f}, false passes {found.false_pass_rate:.3f}, on {found.cases:,} cases"
        )
    return _facts(
        {
            "Method": f"{spec.kind}, {'advisory' if spec.advisory else f'of {spec.severity} severity'}",
            "Calibration": calibration,
        }
    )


def _conditions(run: Subject, overview: Overview) -> Iterator[str]:
    for approval in (each for decision in overview["decisions"] for each in decision["approvals"]):
        yield from (f"- {code(approval['approver'])} asks: {code(each, _WHOLE)}" for each in approval["conditions"])
    yield ""
    rules = [rule for verdict in run.verdicts for rule in verdict.rules]
    if not (notable := [rule for rule in rules if rule.outcome in ("approvalRequired", "warning")]):
        yield "No rule warns or asks for an approval."
    for rule in notable:
        what = "warns" if rule.outcome == "warning" else "needs an approval"
        yield f"- Rule {code(rule.name)} {what}: {code(rule.message)}"


def _expiry(run: Subject) -> Iterator[str]:
    yield from ("A verdict has no end date. It says nothing of a candidate that differs from the scope above.", "")
    for gate, record in run.decisions.items():
        if record.expires_at:
            yield f"- The {record.decision} under {code(gate)} ends at {record.expires_at}, or when it is withdrawn."
    for each in run.plan.inputs.evaluators:
        if each.calibration:
            yield f"- The calibration of {code(each.name)} expires at {code(each.calibration.expires_at)}."


def _binder(cover: Cover) -> Iterator[str]:
    yield (
        f"Exported at {cover.exported_at} from namespace {code(cover.namespace)} by evalops {cover.evalops}. "
        f"The records are under `{EVIDENCE}/runs/{cover.uid}`. `evalops verify` checks every file's hash, and "
        "recomputes the verdict from the results."
    )
    yield from ("", UNSIGNED)
