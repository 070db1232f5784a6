"""What people did about a run: its reviews, its approvals, and the cards of what it pinned."""

from collections.abc import Iterator
from typing import Any

from evalops.api.ballots import PanelFigures
from evalops.api.provenance import CREATORS, Creators
from evalops.reports.subject import Subject
from evalops.store.decisions import approvals_behind
from evalops.store.reviews import asks_people
from evalops.text import plural

_CARD = {"description", "owner", "stage", "purpose", "lineage", "classification", "allowed_use"}


def _kappa(value: float | None) -> str:
    return "" if value is None else f" (kappa {value:.2f})"


def panel_lines(panel: PanelFigures) -> Iterator[str]:
    unsettled = f", {panel.unsettled:,} unsettled" if panel.unsettled else ""
    yield (
        f"{panel.evaluator}: of {plural(panel.questions, 'answer')}, {panel.passed:,} passed and {panel.failed:,} "
        f"failed in review{unsettled}"
    )
    if panel.agreement is not None:
        further = f"a further reviewer settled {panel.arbitrated:,}"
        yield f"Reviewers agreed on {panel.agreement:.1%}{_kappa(panel.kappa)}, and {further}"
    for judge in panel.judges:
        yield (
            f"Judge {judge.judge} agreed on {judge.agreement:.1%} of {judge.compared:,}{_kappa(judge.kappa)}: "
            f"it passed {judge.false_passes:,} that they failed, and failed {judge.false_fails:,} that they passed"
            + (f"; see {', '.join(judge.first)}" if judge.first else "")
        )


def review_of(run: Subject) -> dict[str, Any] | None:
    """None until the review is closed, since it is blind."""
    if not asks_people(run.plan) or (closing := run.folder.closing()) is None:
        return None
    panels = [{**panel.dump(), "findings": list(panel_lines(panel))} for panel in closing.panels]
    return {"closedAt": closing.ending.at, "verified": closing.verified, "panels": panels}


def decisions_of(run: Subject) -> list[dict[str, Any]]:
    """Of the gates that Approvals have borne on. `decision` is as of now, so an expired one is noGo."""
    return [
        {
            **record.dump(),
            "gate": gate,
            "decision": run.decision(gate),
            "recorded": record.decision,
            "approvals": [
                {"name": each.name, "at": each.metadata.creation_timestamp, **each.spec.dump()}
                for each in approvals_behind(run.folder, record)
            ],
        }
        for gate, record in run.decisions.items()
    ]


def cards_of(run: Subject) -> tuple[str | None, list[dict[str, Any]]]:
    """Who created the run, and a card for each thing that it pinned."""
    inputs, creators = run.plan.inputs, run.folder.load(CREATORS, Creators) or Creators(users={})
    described = [
        *(("Dataset", pin, pin.model_dump(include=_CARD, exclude_none=True)) for pin in inputs.datasets),
        *(("Evaluator", pin, pin.spec.model_dump(include=_CARD, exclude_none=True)) for pin in inputs.evaluators),
        *(("Gate", pin, pin.spec.model_dump(include=_CARD, exclude_none=True)) for pin in inputs.gates),
        *(("Provider", pin, dict[str, Any]()) for pin in inputs.providers),
    ]
    return creators.users.get(f"EvalRun/{run.plan.run.name}"), [
        {
            "kind": kind,
            "name": pin.name,
            "version": pin.version,
            "digest": pin.digest,
            "createdBy": creators.users.get(f"{kind}/{pin.name}"),
            "card": card,
        }
        for kind, pin, card in described
    ]
