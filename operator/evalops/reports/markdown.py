"""The report as a pull-request comment. Users' and models' text appears only in code spans, where it stays text."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from evalops.reports.overview import Overview
from evalops.reports.wording import percent, points
from evalops.text import plural, printable, shorten

MAX_BYTES = 60_000  # a comment on GitHub holds 65,536 characters
_LISTED = 10
MARKS = {
    "passed": "✅",
    "blocked": "❌",
    "error": "⛔",
    "approvalRequired": "✋",
    "warning": "⚠️",
    "approved": "☑️",
    "reviewing": "⏳",
    "noGate": "⚪",
    "unfinished": "⏳",
}


def code(text: str, limit: int = 300) -> str:
    text = printable(shorten(text, limit)).strip() or " "
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    """A bar would end its cell even in a code span, and renderers differ in how to escape one."""
    heads = list(heads)
    yield ""
    for cells in (heads, ["---"] * len(heads), *rows):
        yield f"| {' | '.join(cell.replace('|', '¦') for cell in cells)} |"
    yield ""


def as_markdown(overview: Overview) -> str:
    ending = f"\nEvery case: `evalops report {overview['uid']} --format html --output report.html`\n"
    lines, room = [], MAX_BYTES - len(ending) - 100
    for line in _lines(overview):
        if (room := room - len(line.encode()) - 1) < 0:
            lines += ["", "**The rest is left out, to fit in a comment.**"]
            break
        lines.append(line)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines) + "\n" + ending)


def _lines(overview: Overview) -> Iterator[str]:
    yield f"## {MARKS[overview['standing']]} {overview['headline']}: {code(overview['name'])}"
    yield ""
    yield code(overview["explanation"], 1000)
    yield ""
    yield from window_lines(overview["windows"])
    if summary := overview["summary"]:
        yield figures_line(summary)
    for gate in sorted(overview["gates"], key=lambda gate: gate["outcome"] == "passed"):
        yield from gate_lines(gate)
    for decision in overview["decisions"]:
        yield from decision_lines(decision)
    if review := overview["review"]:
        yield from review_lines(review)
    if comparison := overview["comparison"]:
        yield from comparison_lines(comparison)
    elif lost := overview["lostBaseline"]:
        yield f"Baseline {code(lost)} is no longer in the store, so no case is compared."
    if past := overview["pastFailures"]:
        yield from _past_failures(past)
    yield from _slices(overview["slices"])
    if clusters := overview["clusters"][:_LISTED]:
        yield ""
        yield "### Why results did not pass"
        yield from table(("Results", "Outcome", "Cause", "Example"), map(_cluster, clusters))
        if more := len(overview["clusters"]) - len(clusters) + overview["moreClusters"]:
            yield f"And {plural(more, 'more cause')}."


def window_lines(windows: list[dict[str, str]]) -> Iterator[str]:
    for each in windows:
        yield from (f"Dataset {code(each['dataset'])} has the traces from {each['start']} to {each['end']}.", "")


def _past_failures(past: dict[str, Any]) -> Iterator[str]:
    yield from ("", "### Past failures", "", ", ".join(f"{n:,} {name}" for name, n in past["counts"].items()) + ".")
    rows = [
        (
            each["standing"] + (f" since {code(each['lastPassedIn'])}" if each["lastPassedIn"] else ""),
            code(f"{each['dataset']}/{each['caseId']}"),
            code(each["input"], 100),
        )
        for each in past["cases"][:_LISTED]
    ]
    yield from table(("Standing", "Case", "Input"), rows)
    if more := sum(past["counts"].values()) - len(rows):
        yield f"And {plural(more, 'more case')}."


def figures_line(summary: dict[str, Any]) -> str:
    rate = summary["passRate"]
    return (
        f"**{percent(rate['value'])}** passed (95% interval {rate['low']:.1%} to {rate['high']:.1%}): "
        f"{summary['passed']:,} of {plural(summary['results'], 'result')}. {summary['failed']:,} failed, "
        f"{summary['criticalFailures']:,} of them critically, and {summary['errored']:,} errored."
    )


def gate_lines(gate: dict[str, Any]) -> Iterator[str]:
    yield ""
    yield f"### Gate {code(gate['gate'])}: {gate['outcome']}"
    rows = [(MARKS[each["outcome"]], each["reason"], code(each["message"]), "") for each in gate["objections"]]
    for rule in gate["rules"]:
        interval = "{low:.4g} to {high:.4g}".format(**rule["interval"]) if rule["interval"] else ""
        rows.append((MARKS[rule["outcome"]], code(rule["name"]), code(rule["message"]), interval))
    yield from table(("", "Rule", "Finding", "95% interval"), rows)


def decision_lines(decision: dict[str, Any], limit: int = 300) -> Iterator[str]:
    yield from ("", f"### Decision under {code(decision['gate'])}: {decision['decision']}", "")
    if expiry := decision.get("expiresAt"):
        scopes = f" for {', '.join(map(code, decision['scopes']))}" if decision["scopes"] else ""
        term = "holds until" if decision["decision"] == decision["recorded"] else "expired at"
        yield from (f"The {decision['recorded']}{scopes} {term} {expiry}.", "")
    if not decision["approvals"]:
        yield f"No approval has counted since {decision['at']}."
    for each in decision["approvals"]:
        who, rules = f"{code(each['approver'])} ({', '.join(map(code, each['groups']))})", map(code, each["rules"])
        term = f"at {each['at']}, until {each['expiresAt']}"
        yield f"- {who} accepted {', '.join(rules)} {term}: {code(each['reason'], limit)}"
        yield from (f"  - Condition: {code(condition, limit)}" for condition in each["conditions"])


def review_lines(review: dict[str, Any]) -> Iterator[str]:
    trust = "Admission vouched for each name." if review["verified"] else "The names were taken on trust."
    yield from ("", "### Review", "", f"Closed at {review['closedAt']}. {trust}", "")
    for panel in review["panels"]:
        yield from (f"- {code(finding, 2000)}" for finding in panel["findings"])
        if votes := [f"{code(name)} ({count:,})" for name, count in panel["reviewers"].items()]:
            yield f"- Labels by {', '.join(votes)}"


def comparison_lines(comparison: dict[str, Any]) -> Iterator[str]:
    yield ""
    yield f"### Against {code(comparison['baseline'])}"
    yield ""
    if drop := comparison.get("drop"):
        change, interval = points(drop)
        yield (
            f"{percent(comparison['baselinePassRate'])} → {percent(comparison['passRate'])} on "
            f"{plural(comparison['paired'], 'paired case')}: **{change}** {interval}. "
            f"Regression: **{comparison['grade']}**."
        )
    else:
        yield "The runs have no case in common."
    yield ""
    if comparison["unknown"]:
        yield f"- {plural(comparison['unknown'], 'case')} errored in a run; the change takes each at its worst."
    for key, title in (("newlyFailing", "Newly failing"), ("newlyFixed", "Newly fixed")):
        if count := comparison[key]["count"]:
            first = comparison[key]["first"]
            yield f"- {title} ({count:,}): {', '.join(map(code, first))}{', …' if count > len(first) else ''}"
    for each in comparison["changes"]:
        before, after = (code(each[side]) if side in each else "none" for side in ("before", "after"))
        yield f"- Changed {code(each['what'])}: {before} → {after}"


def _slices(charts: list[dict[str, Any]]) -> Iterator[str]:
    weak = [(chart["by"], part) for chart in charts for part in chart["slices"] if part["passRate"] < 1]
    weak.sort(key=lambda each: (min(each[1].get("change", 0), 0), each[1]["passRate"]))
    if weak:
        yield ""
        yield "### Weakest slices"
        yield from table(("Slice", "Passed", "Pass rate", "Against the baseline"), map(_slice, weak[:_LISTED]))


def _slice(found: tuple[str, dict[str, Any]]) -> tuple[str, ...]:
    by, part = found
    change = f"{100 * part['change']:+.1f} points" if "change" in part else ""
    name = code(f"{by}: {part['name']}", 100)
    return name, f"{part['passed']:,} of {part['results']:,}", percent(part["passRate"]), change


def _cluster(cluster: dict[str, Any]) -> tuple[str, ...]:
    critical = f" (**{cluster['critical']:,} critical**)" if cluster["critical"] else ""
    example = code("{caseId}: {reason}".format(**cluster["example"]), 240)
    return f"{cluster['results']:,}{critical}", cluster["outcome"], code(cluster["cause"]), example
