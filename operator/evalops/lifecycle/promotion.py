"""Whether a named candidate may be promoted under a gate. No I/O, and the clock is an argument."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from evalops.api.base import moment
from evalops.api.fields import seconds
from evalops.api.plan import PinnedGate
from evalops.api.promotion import Answer, Question
from evalops.api.verdict import Verdict
from evalops.lifecycle.approvals import Decision
from evalops.lifecycle.statuses import REASONS, explained


@dataclass(frozen=True, slots=True)
class Entry:
    """A run, as far as it tells whose result it is."""

    name: str
    uid: str
    gates: tuple[str, ...]
    components: Mapping[str, str]
    reference: str | None  # the image as the run names it
    digest: str | None = None  # the image as it was pulled
    has_ended: bool = False
    is_pinned: bool = True
    inherits: bool = False  # it will take its candidate from the run that it rescores
    answered_at: str | None = None
    is_recorded: bool = False
    fresh_until: str | None = None  # if it judged a window of traces

    def is_of(self, question: Question) -> bool:
        has_image = question.digest in (None, self.digest)
        return self.is_pinned and has_image and question.components.items() <= self.components.items()

    def may_be_of(self, question: Question, references: Iterable[str]) -> bool:
        """For a run that has yet to show its candidate. `references` are names that the asked image has gone by."""
        if self.inherits and not self.has_ended:
            return all(self.components.get(name, value) == value for name, value in question.components.items())
        if self.digest or not question.components.items() <= self.components.items():
            return False
        if question.digest is None or self.reference is None:
            return question.digest is None
        if "@" in self.reference:
            return self.reference.endswith(question.digest)
        if self.has_ended:
            return self.reference in references
        return _repository(self.reference) in map(_repository, references)


def _repository(reference: str) -> str:
    folder, slash, name = reference.partition("@")[0].rpartition("/")
    return folder + slash + name.partition(":")[0]


def refusal(reason: str, message: str, entry: Entry | None = None) -> Answer:
    return Answer(reason=reason, message=message, run=entry.name if entry else None)


def newest(question: Question, entries: Iterable[Entry]) -> Entry | Answer:
    """The run that speaks for the candidate, or why none does. `entries` come newest first."""
    newer, found, ungated = [], None, None
    for entry in entries:
        if question.gate not in entry.gates:
            ungated = ungated or (entry if not entry.gates and entry.is_of(question) else None)
        elif entry.is_of(question):
            found = entry
            break
        else:
            newer.append(entry)
    references = [name for name in (question.image, found and found.reference) if name]
    found = next((replace(each, is_pinned=False) for each in newer if each.may_be_of(question, references)), found)
    if found is None:
        if ungated:
            return refusal("NoGates", f"run {ungated.name} names no gate, so it decided nothing", ungated)
        return refusal("NoResult", f"this candidate has no run under gate {question.gate}")
    if not found.has_ended:
        return refusal("Pending", f"run {found.name} has not finished", found)
    if not found.is_pinned:
        return refusal("Error", f"the newest run, {found.name}, ended before it reached the candidate", found)
    return found


def answer(
    question: Question, entry: Entry, gate: PinnedGate, verdict: Verdict, decision: Decision, now: float
) -> Answer:
    """By the newest run's own evidence."""
    message = f"run {entry.name}: {explained(verdict, decision)}"
    if decision.name == "noGo":
        return refusal(REASONS[verdict.outcome], message, entry)
    if entry.is_recorded and "recorded" not in gate.spec.requires.target:
        advice = "run the candidate itself, or list recorded in the Gate's requires.target"
        return refusal("RecordedTarget", f"run {entry.name} scored recorded answers; {advice}", entry)
    if question.max_age and not (entry.answered_at and now - moment(entry.answered_at) <= seconds(question.max_age)):
        return refusal("TooOld", f"the answers of run {entry.name} date from {entry.answered_at}; run again", entry)
    if entry.fresh_until and now > moment(entry.fresh_until):
        return refusal("NoFreshData", f"the traces of run {entry.name} were too old at {entry.fresh_until}", entry)
    allowed = decision.is_ready or question.scope in decision.scopes
    return Answer(
        allowed=allowed,
        reason="OutOfScope" if not allowed else "Passed" if decision.name == "go" else "Approved",
        message=message,
        run=entry.name,
        decision=decision.name,
        scopes=decision.scopes or None,
        expires_at=decision.expires_at,
    )
