"""Two runs side by side: what changed in their inputs, and every case that regressed or was fixed."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import typer

from evalops.analysis.comparison import Contrast, changes
from evalops.analysis.reasons import Reasons
from evalops.analysis.table import NOT_RUN, tabulate
from evalops.api.plan import Plan
from evalops.api.records import Record, case_key
from evalops.api.verdict import Comparison
from evalops.reports.wording import percent, points
from evalops.store.evidence import RunEvidence
from evalops.text import plural, printable, shorten

_GRADES = {
    "critical": ("CRITICAL REGRESSION", "red"),
    "material": ("MATERIAL REGRESSION", "red"),
    "local": ("LOCAL REGRESSION", "yellow"),
    "none": ("NO REGRESSION", "green"),
    None: ("NO CASE IN COMMON", "magenta"),
}


class Failure(Record, omit_defaults=False):
    """The first failed trial of a case, in the run in which it failed. A critical one goes before the others."""

    dataset: str
    case_id: str
    trial: int
    critical: bool
    reason: str
    output: str | None


@dataclass(frozen=True)
class Diff:
    candidate: str
    comparison: Comparison
    regressed: list[Failure]
    fixed: list[Failure]


def diff_of(before: RunEvidence, now: RunEvidence) -> Diff:
    earlier, plan = before.started_plan(), now.started_plan()
    contrast = Contrast(tabulate(plan, now.results(plan, NOT_RUN)), tabulate(earlier, before.results(earlier, NOT_RUN)))
    keys = contrast.paired.now.keys
    return Diff(
        plan.run.name,
        contrast.summary().model_copy(update={"changes": changes(earlier, plan), "more_changes": None}),
        _failures(now, plan, keys[contrast.in_order(contrast.regressed.low)].tolist()),
        _failures(before, earlier, keys[contrast.in_order(contrast.fixed)].tolist()),
    )


def _failures(run: RunEvidence, plan: Plan, keys: list[int]) -> list[Failure]:
    reasons, wanted = Reasons(plan), set(keys)
    found: dict[int, Failure] = {}
    for result in run.results(plan) if wanted else ():
        if result.outcome == "failed" and (key := case_key(result.dataset, result.case.id)) in wanted:
            output = result.answer.output if result.answer else None
            failure = Failure(
                result.dataset,
                result.case.id,
                result.trial,
                reasons.is_critical(result),
                reasons.of(result),
                output and shorten(output, 500),
            )
            found[key] = min(found.get(key, failure), failure, key=lambda each: (not each.critical, each.trial))
    return [found[key] for key in keys]


def as_json(diff: Diff) -> str:
    """In ASCII, so that no character of a model's can act on a terminal."""
    figures = diff.comparison.dump()
    for name, failures in (("newlyFailing", diff.regressed), ("newlyFixed", diff.fixed)):
        figures[name] = msgspec.to_builtins(failures)
    return json.dumps({"candidate": diff.candidate, **figures}, indent=2)


def as_lines(diff: Diff) -> Iterator[str]:
    """With colours, which `typer.echo` drops off a terminal."""
    comparison = diff.comparison
    headline, colour = _GRADES[comparison.grade]
    yield f"{comparison.baseline} -> {diff.candidate}: {typer.style(headline, fg=colour, bold=True)}"
    yield from _figures(comparison)
    yield "  Changed:" if comparison.changes else "  The inputs are the same."
    for change in comparison.changes:
        yield printable(f"    {change.what}: {change.before or '(none)'} -> {change.after or '(none)'}")
    for title, failures in (("Newly failing", diff.regressed), ("Newly fixed, and why they had failed", diff.fixed)):
        yield f"  {title}: {len(failures):,}"
        for failure in failures:
            mark = typer.style("critical ", fg="red", bold=True) if failure.critical else ""
            trial = f" (trial {failure.trial})" if failure.trial else ""
            name = f"{failure.dataset}/{shorten(failure.case_id, 80)}"
            yield f"    {mark}{printable(name)}{trial}: {printable(shorten(failure.reason, 240))}"


def _figures(comparison: Comparison) -> Iterator[str]:
    if drop := comparison.drop:
        before, now = (percent(rate or 0) for rate in (comparison.baseline_pass_rate, comparison.pass_rate))
        change, interval = points(drop.dump())
        yield f"  Pass rate {before} -> {now} on {plural(comparison.paired, 'paired case')}: {change} {interval}."
    if comparison.unknown:
        yield f"  {plural(comparison.unknown, 'case')} errored in a run; the change takes each at its worst."
    if comparison.unpaired or comparison.lacking:
        yield f"  Not compared: {plural(comparison.unpaired, 'new case')}, and {comparison.lacking:,} now absent."
    if any(change.what.startswith("evaluators.") for change in comparison.changes):
        yield "  The evaluators differ, so the runs were not judged alike: rescore one with the other's."
