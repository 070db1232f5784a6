"""How an evaluator sees a conversation: its end, or with `eachTurn` every turn."""

from contextlib import suppress
from statistics import fmean

from msgspec.structs import replace

from evalops.api.records import Answer, Case, Evaluation, case_outcome
from evalops.api.scope import CaseScope
from evalops.errors import MeasurementError
from evalops.evaluators.traces import TurnScope
from evalops.providers.usage import total_usage
from evalops.targets.reasoning import set_reasoning_aside
from evalops.text import as_text
from evalops.transcripts import last_reply, read_trace


def at_end(scope: CaseScope) -> CaseScope:
    """`output` answers the last turn, so that is the `input`. The case's own `expected` comes before that turn's."""
    case = scope.case
    if not case.turns:
        return scope
    last = case.turns[-1]
    metadata = case.metadata if case.input is None else {**case.metadata, "opening": case.input}
    expected = last.expected if case.expected is None else case.expected
    case = replace(case, input=last.input, expected=expected, metadata=metadata)
    answer = scope.answer
    if answer and not answer.turns:
        with suppress(ValueError):  # messages with malformed tool calls give no turns
            answer = replace(answer, turns=_recorded_turns(case, answer))
    return CaseScope(case, scope.dataset, scope.purpose, answer)


def _recorded_turns(case: Case, answer: Answer) -> list[Answer]:
    """A recorded conversation has only its messages. Each turn begins where its input stands in them."""
    if answer.trace is None or not (messages := answer.trace.messages):
        return []
    asked = ((n, message.get("content")) for n, message in enumerate(messages) if message["role"] == "user")
    starts = [next((n for n, said in asked if said == as_text(turn.input)), -1) for turn in case.turns]
    if -1 in starts:
        return []
    answers = []
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=True):
        answers.append(set_reasoning_aside(Answer(last_reply(messages[start:end]), read_trace(messages[start:end]))))
    answers[-1].output = answer.output
    traces = [each.trace for each in answers if each.trace]
    if answer.trace.tool_calls != [call for trace in traces for call in trace.tool_calls or ()]:
        for trace in traces:  # the messages do not hold them all, so no turn's calls are known
            trace.tool_calls = None
    traces[-1].state, traces[-1].retrieved = answer.trace.state, answer.trace.retrieved
    return answers


def each_turn(scope: CaseScope) -> list[CaseScope]:
    """The conversation as it stood after each turn, with that turn's own answer. `scope` is the one `at_end`."""
    case, answers = scope.case, scope.answer.turns if scope.answer else []
    if len(answers) != len(case.turns):
        raise MeasurementError("eachTurn needs each turn's answer; a recorded trace's messages must hold every turn")
    scopes: list[CaseScope] = []
    for count, (turn, answer) in enumerate(zip(case.turns, answers, strict=True), 1):
        expected = case.expected if turn.expected is None and count == len(answers) else turn.expected
        so_far = replace(case, input=turn.input, expected=expected, turns=case.turns[:count])
        scopes.append(TurnScope(so_far, scope.dataset, scope.purpose, replace(answer, turns=answers[:count])))
    return scopes


def combined(turns: list[Evaluation]) -> Evaluation:
    """The worst turn decides. A mean is given only of what every turn has."""
    outcome = case_outcome(turn.outcome for turn in turns)
    paid = [turn.usage for turn in turns if turn.usage]
    scores = [turn.score for turn in turns if turn.score is not None]
    shared = [name for name in turns[0].metrics if all(name in turn.metrics for turn in turns)]
    causes = (f"turn {n}: {turn.reason or outcome}" for n, turn in enumerate(turns, 1) if turn.outcome == outcome)
    return Evaluation(
        outcome,
        score=fmean(scores) if len(scores) == len(turns) else None,
        reason=None if outcome == "passed" else "; ".join(causes),
        metrics={name: fmean(turn.metrics[name] for turn in turns) for name in shared},
        confidence=min((turn.confidence for turn in turns if turn.confidence is not None), default=None),
        labels=list(dict.fromkeys(label for turn in turns for label in turn.labels)),
        evidence={"turns": [replace(turn, usage=None) for turn in turns]},
        usage=total_usage(paid) if paid else None,
    )
