"""A judge's verdicts against trusted labels. No I/O."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean, median
from typing import Any, Literal, NamedTuple

from evalops.api.judge import Calibration, CalibrationFigures, OrderFigures
from evalops.api.records import Case, Result
from evalops.text import quote

TOLERANCE = 1e-9
_GOOD, _BAD = "output", "baseline"  # a plain judge's pass and fail go by the same names
_FIRST: tuple[Literal["output", "baseline"], ...] = ("output", "baseline")
_PAIR_LABELS = {_GOOD: _GOOD, _BAD: _BAD}
_LABELS = {
    **dict.fromkeys(("true", "pass", "passed", "yes", "1", "1.0"), _GOOD),
    **dict.fromkeys(("false", "fail", "failed", "no", "0", "0.0"), _BAD),
}


class Judged(NamedTuple):
    """One labelled case, and what the judge made of it."""

    label: str
    verdicts: tuple[str | None, ...]  # one for each order. None is no verdict
    outcome: str
    length: int  # of the output; for a pair, less the baseline's

    def as_labelled(self) -> "Judged":
        """As if the judge had been right."""
        outcome = "passed" if self.label == _GOOD else "failed"
        return self._replace(verdicts=(self.label,) * len(self.verdicts), outcome=outcome)


def label_of(case: Case, pairwise: bool) -> str:
    label = (_PAIR_LABELS if pairwise else _LABELS).get(str(case.label).strip().casefold())
    if label is None:
        wanted = "output or baseline" if pairwise else "true or false (or pass or fail)"
        given = "it has none" if case.label is None else f"not {quote(case.label)}"
        raise ValueError(f"the label of case {quote(case.id)} must be {wanted}, {given}")
    return label


def check_labelled(cases: Iterable[Case], pairwise: bool) -> None:
    """Raises ValueError unless the cases can measure a judge."""
    labels = set()
    for case in cases:
        labels.add(label_of(case, pairwise))
        if case.output is None and case.trace is None:
            raise ValueError(f"case {quote(case.id)} has no output")
        if pairwise and case.baseline_output is None:
            raise ValueError(f"case {quote(case.id)} has no baselineOutput")
    if len(labels) < 2:
        raise ValueError("both labels must occur among its approved cases, or a judge with one answer would agree")


def judged(result: Result, pairwise: bool) -> Judged:
    (evaluation,) = result.evaluations
    length = len(result.answer.output or "") if result.answer else 0
    verdicts: tuple[str | None, ...] = ({"passed": _GOOD, "failed": _BAD}.get(evaluation.outcome),)
    if pairwise:
        orders = (evaluation.evidence or {}).get("orders")
        verdicts = tuple(order["winner"] for order in orders) if orders else (None, None)
        length -= len(result.case.baseline_output or "")
    return Judged(label_of(result.case, pairwise), verdicts, evaluation.outcome, length)


def kappa(pairs: Sequence[tuple[str, str | None]]) -> float:
    """Cohen's. A tie and a missing verdict are categories that no label has."""
    labels, verdicts = Counter(label for label, _ in pairs), Counter(verdict for _, verdict in pairs)
    chance = sum(count * verdicts[label] for label, count in labels.items()) / len(pairs) ** 2
    return (fmean(label == verdict for label, verdict in pairs) - chance) / (1 - chance)


def _verbosity_of_choices(cases: Sequence[Judged]) -> float | None:
    """How often the judge chose the longer answer, less how often the label did."""
    excess = [
        (verdict == longer) - (case.label == longer)
        for case in cases
        for longer in [_GOOD if case.length > 0 else _BAD]
        for verdict in case.verdicts
        if case.length and verdict in (_GOOD, _BAD)
    ]
    return fmean(excess) if excess else None


def _verbosity_of_verdicts(cases: Sequence[Judged]) -> float | None:
    """The judge's pass rate less the labels', among answers longer than the median, less that among shorter ones."""
    usable = [case for case in cases if case.outcome != "error"]
    middle = median(case.length for case in usable) if usable else 0
    # Many may have just the median's length. They count only if a side would be empty without them.
    short = [case for case in usable if case.length < middle] or [case for case in usable if case.length == middle]
    long = [case for case in usable if case.length > middle] or [case for case in usable if case.length == middle]
    if short == long:
        return None
    lenience = [fmean((case.outcome == "passed") - (case.label == _GOOD) for case in half) for half in (short, long)]
    return lenience[1] - lenience[0]


def figures_of(cases: Sequence[Judged]) -> CalibrationFigures:
    """Both labels must occur. The false rates go by the outcome, as gates do: a tie passes, and an error is wrong."""
    orders = [[(case.label, case.verdicts[order]) for case in cases] for order in range(len(cases[0].verdicts))]
    pairs = [pair for order in orders for pair in order]
    own: dict[str, Any]
    if len(orders) == 1:
        own = {"verbosity_bias": _verbosity_of_verdicts(cases)}
    else:
        own = {
            "verbosity_bias": _verbosity_of_choices(cases),
            "position_consistency": fmean(None not in case.verdicts and len(set(case.verdicts)) == 1 for case in cases),
            "orders": [
                OrderFigures(first=first, correct=sum(label == said for label, said in order), kappa=kappa(order))
                for first, order in zip(_FIRST, orders, strict=True)
            ],
        }
    return CalibrationFigures(
        cases=len(cases),
        unusable=sum(case.outcome == "error" for case in cases),
        agreement=fmean(label == verdict for label, verdict in pairs),
        kappa=kappa(pairs),
        false_pass_rate=fmean(case.outcome != "failed" for case in cases if case.label == _BAD),
        false_fail_rate=fmean(case.outcome != "passed" for case in cases if case.label == _GOOD),
        **own,
    )


def shortfalls(figures: CalibrationFigures, required: Calibration) -> list[str]:
    found = []
    if figures.agreement < required.min_agreement - TOLERANCE:
        found.append(f"agreement is {figures.agreement:.4g}, below {required.min_agreement:g}")
    if figures.false_pass_rate > required.max_false_pass + TOLERANCE:
        found.append(f"the false-pass rate is {figures.false_pass_rate:.4g}, above {required.max_false_pass:g}")
    return found
