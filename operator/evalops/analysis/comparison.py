"""How a run differs from its baseline: in what went in, and case by case."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from evalops.analysis.bounded import clip
from evalops.analysis.metrics import Values, differences, measure, regressed, upper_end
from evalops.analysis.samples import Pair, Sample, View, pair
from evalops.analysis.table import Mask, Rows, Table
from evalops.api.base import digest_of
from evalops.api.gate_result import Pin
from evalops.api.plan import Plan
from evalops.api.verdict import CaseList, Change, Comparison, Estimate, Grade
from evalops.text import as_text

MATERIAL_DROP = 0.05
_CASES_SHOWN, _CHANGES_SHOWN = 10, 16
_TEXT = 72


def _parts(plan: Plan) -> Iterator[tuple[str, Any]]:
    spec, inputs, target = plan.spec, plan.inputs, plan.candidate.target
    yield "target", target.kind
    for field, value in target.dump()[target.kind].items():
        yield f"target.{target.kind}.{field}", value
    groups: dict[str, Sequence[Pin]] = {
        "datasets": inputs.datasets,
        "evaluators": inputs.evaluators,
        "providers": inputs.providers,
    }
    for group, pins in groups.items():
        for pin in pins:
            yield f"{group}.{pin.name}", f"{(pin.version or '')[:48]} {pin.digest[:19]}".lstrip()
    yield "repeats", spec.repeats
    yield "select", spec.select and spec.select.dump()
    for name, value in sorted(plan.candidate.components.items()):
        yield f"components.{name}", value


def _shown(value: Any) -> str | None:
    if value is None:
        return None
    text = as_text(value)
    # Long texts may differ only past the cut.
    return text if clip(text, _TEXT) == text else f"{clip(text, _TEXT - 24)} {digest_of(value)[:19]}"


def changes(before: Plan, now: Plan) -> list[Change]:
    old, new = dict(_parts(before)), dict(_parts(now))
    return [
        Change(what=clip(what, 80), before=_shown(old.get(what)), after=_shown(new.get(what)))
        for what in {**new, **old}
        if old.get(what) != new.get(what)
    ]


class Contrast:
    """Two runs, case by case."""

    def __init__(self, now: Table, before: Table) -> None:
        self._now, self._before = View(now).sample(), View(before).sample()
        self.paired = pair(self._now, self._before)
        self.regressed = regressed(self.paired)
        self.fixed = regressed(Pair(self.paired.before, self.paired.now)).low
        self.critical = self.regressed.low & (self.paired.now.totals(self.paired.now.failures(critical=True)).low > 0)

    def summary(self) -> Comparison:
        """Both tables must have names."""
        now, before = self.paired
        changed = changes(before.view.table.plan, now.view.table.plan)
        drop = self._drop() if now.cases else None
        return Comparison(
            baseline=before.view.table.plan.run.name,
            grade=self._grade(drop) if drop else None,
            paired=now.cases,
            unpaired=self._now.cases - now.cases,
            lacking=self._before.cases - now.cases,
            unknown=int((_has_unknown(now) | _has_unknown(before)).sum()),
            baseline_pass_rate=measure("passRate", before).low if now.cases else None,
            pass_rate=measure("passRate", now).low if now.cases else None,
            drop=drop,
            newly_failing=self._listed(self.regressed.low, now),
            newly_fixed=self._listed(self.fixed, before),
            changes=changed[:_CHANGES_SHOWN],
            more_changes=len(changed[_CHANGES_SHOWN:]) or None,
        )

    def _drop(self) -> Estimate:
        _, worst, span, binary = differences("passRate", self.paired)
        high = upper_end(Values(worst, worst, span, binary)).high
        value, opposite = float(worst.mean()), np.negative(worst, out=worst)
        return Estimate(value=value, low=-upper_end(Values(opposite, opposite, span, binary)).high, high=high)

    def _grade(self, drop: Estimate) -> Grade:
        if self.critical.any():
            return "critical"
        if drop.low > 0 or round(drop.value, 9) >= MATERIAL_DROP:
            return "material"
        return "local" if self.regressed.high.any() else "none"

    def in_order(self, cases: Mask) -> Rows:
        """The places of these paired cases: critical ones first, then as the candidate's plan has them."""
        places, now = np.flatnonzero(cases), self.paired.now
        return places[np.lexsort((now.rows[now.starts[places]], ~self.critical[places]))]

    def _listed(self, cases: Mask, failing: Sample) -> CaseList:
        places = self.in_order(cases)
        rows = failing.rows[failing.starts[places[:_CASES_SHOWN]]]
        return CaseList(count=len(places), first=[clip(failing.view.table.name_of(int(row)), 128) for row in rows])


def _has_unknown(sample: Sample) -> Mask:
    passes = sample.totals(sample.passes())
    return np.asarray(passes.low != passes.high)
