"""How much one evaluation may add to a result."""

import math

import msgspec

from evalops.api.records import Evaluation
from evalops.text import quote, shorten

MAX_REASON = 2000
MAX_METRICS = 64
MAX_LABELS = 32
MAX_NAME = 64
MAX_EVIDENCE_BYTES = 16 << 10


def storable(text: str, limit: int) -> str:
    """JSON's escapes can spell half a surrogate pair, which has no UTF-8."""
    return shorten(text, limit).encode(errors="replace").decode()


def _fault_in(metrics: dict[str, float]) -> str | None:
    if len(metrics) > MAX_METRICS:
        return f"it reported {len(metrics):,} metrics, and the limit is {MAX_METRICS}"
    for name, value in metrics.items():
        if not (0 < len(name) <= MAX_NAME and name.isprintable()):
            return f"a metric's name is 1 to {MAX_NAME} printable characters, not {quote(name)}"
        if not math.isfinite(value):
            return f"metric {name} is not a finite number"
    return None


def bounded(evaluation: Evaluation) -> Evaluation:
    """What explains is cut short. Rules read metrics, so there an excess is an error."""
    if evaluation.metrics and (fault := _fault_in(evaluation.metrics)):
        return Evaluation("error", reason=fault, usage=evaluation.usage)
    if evaluation.reason:
        evaluation.reason = storable(evaluation.reason, MAX_REASON)
    if evaluation.labels:
        evaluation.labels = [storable(label, MAX_NAME) for label in evaluation.labels[:MAX_LABELS]]
    if evaluation.evidence is not None:
        try:
            if len(encoded := msgspec.json.encode(evaluation.evidence)) > MAX_EVIDENCE_BYTES:
                evaluation.evidence = {"truncated": encoded[: MAX_EVIDENCE_BYTES // 4].decode(errors="ignore")}
        except (UnicodeError, RecursionError):
            evaluation.evidence = None
    return evaluation
