"""A finished run at a glance: its verdict, the rules behind it, and its worst cases."""

from collections.abc import Iterator, Sequence

import msgspec
import typer

from evalops.api.base import Resource
from evalops.api.gate_result import GateResult
from evalops.api.plan import Conclusion, Highlight
from evalops.api.run import EvalRun
from evalops.api.verdict import Summary
from evalops.lifecycle.statuses import ExitCode, exit_code
from evalops.reports.wording import percent
from evalops.text import plural, printable, shorten

WORST_SHOWN = 5
_HEADLINES = {
    ExitCode.PROMOTE: ("PASSED", "green"),
    ExitCode.BLOCKED: ("BLOCKED", "red"),
    ExitCode.ERROR: ("ERROR", "magenta"),
    ExitCode.WAITING: ("WAITING FOR APPROVAL", "yellow"),
}
_MARKS = {
    "passed": ("pass", "green"),
    "blocked": ("FAIL", "red"),
    "error": ("ERR ", "magenta"),
    "approvalRequired": ("ASK ", "yellow"),
    "warning": ("warn", "yellow"),
}
_METRICS = {
    "latencyP50": "latency p50 {:.3g} s",
    "latencyP95": "p95 {:.3g} s",
    "inputTokens": "{:,.0f} tokens in",
    "outputTokens": "{:,.0f} out",
    "cost": "cost {:.4g}",
    "judgeCost": "judges' cost {:.4g}",
}


def object_list(objects: Sequence[Resource]) -> bytes:
    listing = {"apiVersion": "v1", "kind": "List", "items": [each.dump() for each in objects]}
    return msgspec.json.format(msgspec.json.encode(listing)) + b"\n"


def describe_run(run: EvalRun, results: Sequence[GateResult], conclusion: Conclusion | None, reading: str = "") -> str:
    """With colours, which `typer.echo` drops off a terminal. `reading` is what `evalops results` needs to find it."""
    code = exit_code([run])
    headline, colour = _HEADLINES[code]
    if code == ExitCode.PROMOTE and not run.spec.gates:
        headline, colour = "COMPLETED, with no gate", "blue"
    elif code == ExitCode.PROMOTE and any(result.status.decision != "go" for result in results):
        headline = "APPROVED"
    elif run.status.phase == "Reviewing":
        headline = "WAITING FOR REVIEW"
    lines = [f"{typer.style(run.name, bold=True)}: {typer.style(headline, fg=colour, bold=True)}"]
    if run.status.phase == "Reviewing" and (ready := run.status.condition("Ready")):
        lines.append(f"  {printable(ready.message)}")
        lines.append(f"  Label them: evalops view {run.name}{reading}, or evalops review {run.name}{reading}")
    elif run.status.phase != "Completed" and (ready := run.status.condition("Ready")):
        lines.append(f"  {run.status.phase} ({ready.reason}): {printable(ready.message)}")
    if summary := run.status.summary:
        lines += _figures(summary)
    for result in results:
        lines += _gate(result)
    if conclusion and conclusion.worst:
        lines.append("  Worst cases:")
        lines += (_case(case, len(run.spec.datasets) > 1) for case in conclusion.worst[:WORST_SHOWN])
        lines.append(typer.style(f"  All of them: evalops results {run.name} --failed{reading}", dim=True))
    return "\n".join(lines) + "\n"


def _figures(summary: Summary) -> Iterator[str]:
    rate = summary.pass_rate
    unit = f"trials of {plural(summary.cases, 'case')}" if summary.results != summary.cases else "cases"
    yield (
        f"  {summary.passed:,} of {summary.results:,} {unit} passed: {percent(rate.value)}"
        f" (95% interval {rate.low:.1%} to {rate.high:.1%}). {summary.failed:,} failed, {summary.errored:,} errored."
    )
    figures = [text.format(summary.metrics[name]) for name, text in _METRICS.items() if name in summary.metrics]
    figures += [f"{name} {value:.3f}" for name, value in summary.metrics.items() if name.startswith("pass^")][-1:]
    if figures:
        yield f"  {', '.join(figures)}"


def _gate(result: GateResult) -> Iterator[str]:
    status = result.status
    lifted = f", decision {status.decision}" if status.decision not in ("go", "noGo") else ""
    lifted += f" for {', '.join(status.scopes)}" if status.scopes else ""
    lifted += f" until {status.expires_at}" if status.expires_at else ""
    yield f"  Gate {result.spec.gate}: {status.outcome}{lifted}"
    findings = [(objection.outcome, objection.message) for objection in status.objections or ()]
    ordered = sorted(status.rules or (), key=lambda rule: rule.outcome == "passed")
    for outcome, message in findings + [(rule.outcome, f"{rule.name}: {rule.message}") for rule in ordered]:
        mark, colour = _MARKS[outcome]
        yield f"    {typer.style(mark, fg=colour)}  {printable(message)}"


def _case(case: Highlight, with_dataset: bool) -> str:
    mark = typer.style("critical", fg="red", bold=True) if case.critical else f"{case.outcome:8}"
    name = f"{case.dataset}/{case.case_id}" if with_dataset else case.case_id
    trial = f" (trial {case.trial})" if case.trial else ""
    return f"    {mark}  {printable(shorten(name, 60))}{trial}: {printable(shorten(case.reason, 240))}"
