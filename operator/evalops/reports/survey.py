"""One reading of a run and its baseline, kept as a few columns by which results are ordered and filtered."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from evalops.analysis.comparison import Contrast
from evalops.analysis.metrics import case_values
from evalops.analysis.samples import View
from evalops.analysis.table import CODES, FAILED, PASSED, Mask, Rows, Table
from evalops.api.gate import Rule
from evalops.api.records import Result
from evalops.errors import MeasurementError
from evalops.lifecycle.conclude import rules_of
from evalops.reports.clusters import Clusters
from evalops.reports.past_failures import Promoted
from evalops.reports.subject import Subject

Keep = Callable[[Result], None]

_SLICED_BY = ("risk", "scenario", "tags")
_NEWLY_FAILING, _NEWLY_FIXED = 1, 2
_CHANGES = (None, "newlyFailing", "newlyFixed")


def _read(subject: Subject, table: Table, *keepers: Keep | None) -> Table:
    takers = [table.add, *filter(None, keepers)]
    for result in subject.results():
        for take in takers:
            take(result)
    return table


class Survey:
    """A row is a result's `seq`. `keep` and `keep_baseline` see each result as it is read."""

    def __init__(
        self, run: Subject, baseline: Subject | None, keep: Keep | None = None, keep_baseline: Keep | None = None
    ) -> None:
        self.run, self.baseline = run, baseline
        plan, rules = run.plan, rules_of(run.plan)
        fields = [*_SLICED_BY, *(["dataset"] if len(plan.inputs.datasets) > 1 else [])]
        self.fields = list(dict.fromkeys(fields + [rule.by for rule in rules if rule.by]))
        slicing = [Rule(name="slice", metric="passRate", by=by, min=0.0) for by in fields]
        self.clusters, self.promoted = Clusters(plan), Promoted()
        self.evidence = run.folder.namespace  # where earlier runs are looked for
        self.table = _read(
            run, Table(plan, rules + slicing, named=baseline is not None), self.clusters.add, self.promoted.add, keep
        )
        self.view = View(self.table)
        self.passed: Mask = self.view.outcomes == PASSED
        self.critical: Mask = self.view.critical_outcomes == FAILED
        self.cluster = np.frombuffer(self.clusters.of_row, np.uint16)

        self._change = np.zeros(plan.results, np.uint8)
        self.counterpart = np.full(plan.results, -1, np.int32)  # the baseline's row to show beside each
        self.rate_before = np.zeros(plan.results, np.float32)  # the case's pass rate in the baseline
        self.earlier: Table | None = None
        self.contrast: Contrast | None = None
        if baseline:
            compared = [rule.model_copy(update={"by": None, "where": None}) for rule in rules if rule.needs_baseline]
            self.earlier = _read(baseline, Table(baseline.plan, compared), keep_baseline)
            self.contrast = Contrast(self.table, self.earlier)
            self._pair(self.contrast)

    def _pair(self, contrast: Contrast) -> None:
        now, before = contrast.paired
        if not now.cases:
            return
        case = np.repeat(np.arange(now.cases, dtype=np.int32), now.trials)
        trial = np.minimum(np.arange(len(case), dtype=np.int32) - now.starts[case], before.trials[case] - 1)
        # A fixed case is shown beside a trial that had failed, and any other beside the same trial.
        failed = np.maximum.reduceat(np.where(before.failures().low, before.rows, -1), before.starts)
        fixed = contrast.fixed[case]
        self.counterpart[now.rows] = np.where(fixed, failed[case], before.rows[before.starts[case] + trial])
        self.rate_before[now.rows] = case_values("passRate", before).low[case]
        self._change[now.rows[fixed]] = _NEWLY_FIXED
        self._change[now.rows[contrast.regressed.low[case] & now.failures().low]] = _NEWLY_FAILING

    def change(self, row: int) -> str | None:
        return _CHANGES[self._change[row]]

    @cached_property
    def groups(self) -> dict[str, Mask]:
        """The named filters."""
        failed, waiting = self.view.outcomes == FAILED, self.view.outcomes == CODES["needsReview"]
        return {
            "all": np.ones(self.table.size, np.bool_),
            "failed": failed,
            "critical": self.critical,
            "error": ~failed & ~self.passed & ~waiting,
            **({"needsReview": waiting} if waiting.any() else {}),
            "newlyFailing": self._change == _NEWLY_FAILING,
            "newlyFixed": self._change == _NEWLY_FIXED,
            "passed": self.passed,
        }

    @cached_property
    def order(self) -> Rows:
        """Every row, with those first that a person should look at first."""
        urgency = np.zeros(self.table.size, np.int8)
        for group in ("newlyFixed", "error", "failed", "newlyFailing", "critical"):
            urgency[self.groups[group]] = urgency.min() - 1
        return np.argsort(urgency, kind="stable").astype(np.int32)

    def slices(self, by: str) -> Iterator[tuple[str, Rows]]:
        """None for a field with too many values to be worth slicing by."""
        with suppress(MeasurementError):
            yield from self.table.slicers[by].split(self.table.by_case, self.table.size)
