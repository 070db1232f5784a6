"""Keeps or drops each trace as a whole, by its risk and its id."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b

from evalops.api.fields import RISKS, Risk, seconds
from evalops.api.traces import TracePolicy
from evalops.traces.spans import RISK, Span, highest

DEFAULT_RATES: dict[Risk, float] = {"low": 0.1, "medium": 1, "high": 1, "critical": 1}
DEFAULT_RETENTION = "7d"
_REMEMBERED = 50_000


@dataclass(frozen=True)
class Keeping:
    """A namespace's policies, combined so that the least is kept."""

    rates: tuple[float, ...]  # in the order of RISKS
    fields: tuple[str, ...]
    retention: float

    @classmethod
    def of(cls, policies: Iterable[TracePolicy] = ()) -> "Keeping":
        policies = list(policies)
        given = [policy.sample.dump() for policy in policies]
        retentions = [policy.retention for policy in policies if policy.retention] or [DEFAULT_RETENTION]
        return cls(
            tuple(min((each[risk] for each in given if risk in each), default=DEFAULT_RATES[risk]) for risk in RISKS),
            tuple(sorted({field for policy in policies for field in policy.redact_fields})),
            min(map(seconds, retentions)),
        )


def _draw(trace: str) -> float:
    """Hashed, since not every tracer's ids are random."""
    return int.from_bytes(blake2b(trace.encode(), digest_size=6).digest()) / 2**48


class Sampler:
    """Any span may raise a trace's risk, so nothing is dropped until the root, which ends last, has come.

    A drop leaves a mark, by which a window leaves out the spans that were stored before it.
    """

    def __init__(self) -> None:
        self._seen: OrderedDict[tuple[str, str], tuple[Risk | None, bool]] = OrderedDict()

    def sift(self, namespace: str, spans: list[Span], keeping: Keeping) -> tuple[list[Span], list[Span]]:
        """The spans to store, and the marks."""
        traces: dict[str, list[Span]] = {}
        for span in spans:
            traces.setdefault(span.trace, []).append(span)
        kept, marks = [], []
        for trace, members in traces.items():
            risk, is_settled = self._seen.pop((namespace, trace), (None, False))
            risk = highest(risk, *(span.risk for span in members))
            is_settled = is_settled or any(not span.parent or (span.remote and risk) for span in members)
            self._seen[namespace, trace] = risk, is_settled
            if len(self._seen) > _REMEMBERED:
                self._seen.popitem(last=False)
            rate = keeping.rates[RISKS.index(risk or "medium")] if is_settled else max(keeping.rates)
            if _draw(trace) < rate:
                kept += members
            else:
                marks.append(Span(trace, attributes={RISK: risk or "medium"}))
        return kept, marks
