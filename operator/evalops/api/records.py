"""The records that exist once a case. They are msgspec structs, since a run may handle millions."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from evalops.api.fields import Risk

Outcome = Literal["passed", "needsReview", "error", "failed"]
CaseState = Literal["drafted", "approved", "quarantined", "retired"]

# A case takes the highest outcome among the evaluators that decide it.
OUTCOME_RANK: dict[Outcome, int] = {"passed": 0, "needsReview": 1, "error": 2, "failed": 3}


class Record(Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class Usage(Record):
    """None means unknown, never zero. Input tokens include cached ones."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


class ToolCall(Record, omit_defaults=False):
    name: str
    arguments: Any = None
    result: Any = None


class Trace(Record):
    """What the target did. None means that it was not reported, which differs from an empty list."""

    messages: list[dict[str, Any]] | None = None  # OpenAI chat messages
    tool_calls: list[ToolCall] | None = None
    retrieved: list[Any] | None = None
    initial_state: Any = None
    state: Any = None
    reasoning: str | None = None
    finish_reason: str | None = None


class Turn(Record):
    input: Any
    expected: Any = None


class Case(Record):
    id: str
    input: Any = None
    expected: Any = None
    context: dict[str, Any] = {}
    tags: list[str] = []
    scenario: str | None = None
    risk: Risk = "medium"
    state: CaseState = "approved"
    turns: list[Turn] = []
    checks: list[dict[str, Any]] = []
    metadata: dict[str, Any] = {}
    # A recorded answer.
    output: str | None = None
    trace: Trace | None = None
    usage: Usage | None = None
    latency: float | None = None
    trial: int | None = None
    # For calibration and pairwise judging.
    label: Any = None
    baseline_output: str | None = None


class Work(Record):
    """One trial of one case, as planned."""

    dataset: str
    case: Case
    trial: int = 0
    skipped: list[str] = []  # evaluators whose `select` leaves the case out
    faults: dict[str, str] = {}  # evaluators whose `select` failed on the case, and why
    rescored: "Answer | None" = None  # the earlier run's answer


class Answer(Record):
    """What a target gave."""

    output: str | None  # None only for a recorded trace that has no text
    trace: Trace | None = None
    usage: Usage | None = None
    latency: float | None = None
    turns: "list[Answer]" = []  # of a conversation: each turn's own output, tool calls, usage and latency


class Evaluation(Record):
    outcome: Outcome
    evaluator: str = ""
    score: float | None = None
    reason: str | None = None
    metrics: dict[str, float] = {}
    confidence: float | None = None
    labels: list[str] = []
    evidence: Any = None
    usage: Usage | None = None  # a judge's own, kept apart from the target's


class Result(Record):
    """One trial of one case, as it went. Every evaluator that applies has an evaluation, also if the target erred."""

    seq: int  # its place in the plan; shard = seq % shards
    dataset: str
    case: Case  # without its recorded answer
    outcome: Outcome
    evaluations: list[Evaluation]
    trial: int = 0
    answer: Answer | None = None
    error: str | None = None  # why there is no answer


def case_outcome(deciding: Iterable[Outcome]) -> Outcome:
    """A case that no evaluator decides was not measured."""
    return max(deciding, key=OUTCOME_RANK.__getitem__, default="error")


def case_key(dataset: str, case_id: str) -> int:
    """64 bits that stand for a case across runs and dataset versions, for pairing and for stable sampling."""
    return int.from_bytes(blake2b(f"{dataset}/{case_id}".encode(), digest_size=8).digest())


def without_answer(case: Case) -> Case:
    if case.output is None and case.trace is None and case.usage is None and case.latency is None:
        return case
    return replace(case, output=None, trace=None, usage=None, latency=None)


def unanswered(seq: int, work: Work, evaluators: Iterable[str], cause: str) -> Result:
    """The result of a trial whose target erred, or which never ran."""
    evaluations = [Evaluation("error", name, reason=cause) for name in evaluators if name not in work.skipped]
    return Result(seq, work.dataset, without_answer(work.case), "error", evaluations, work.trial, error=cause)
