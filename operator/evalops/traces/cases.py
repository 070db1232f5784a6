"""One trace's spans as a dataset's row. The order in which they come, and repeats of them, make no difference."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from evalops.traces.conventions import AMOUNTS, Step, first, number, parsed
from evalops.traces.spans import Span, highest
from evalops.transcripts import last_reply

Row = dict[str, Any]

NO_INPUT = "(this trace has no recorded input)"
_FEEDBACK_EVENT, _FEEDBACK_NAME = "gen_ai.evaluation.result", "user_feedback"
_OWN_METADATA = "evalops.metadata."
_OFF_SCALE = "feedbackNotFrom0To1"
_RESOURCE = {"service": "service.name", "version": "service.version", "environment": "deployment.environment.name"}


class _Tree:
    def __init__(self, spans: Iterable[Span]) -> None:
        distinct = {span.id: span for span in sorted(spans, key=lambda span: span.end)}
        self.steps = [Step(span) for span in sorted(distinct.values(), key=lambda span: (span.start, span.id))]
        self.children: defaultdict[Step, list[Step]] = defaultdict(list)
        below = defaultdict(list)
        for step in self.steps:
            below[step.span.parent].append(step)
        # A span whose parent never came stands at the top, and so does one of a cycle.
        starts = sorted(self.steps, key=lambda step: (step.span.parent in distinct, step.span.parent != ""))
        self.tops: list[Step] = []
        self.downwards: dict[Step, Step | None] = {}  # each with its parent, which comes before it
        for top in (step for step in starts if step not in self.downwards):
            self.tops.append(top)
            self.downwards[top], pending = None, [top]
            for step in pending:
                self.children[step] = [child for child in below[step.span.id] if child not in self.downwards]
                self.downwards.update(dict.fromkeys(self.children[step], step))
                pending += self.children[step]
        self.root = self.tops[0]

    def wraps_model(self, step: Step) -> bool:
        return any(child.kind == "model" for child in self.children[step])

    def lacks_root(self) -> bool:
        """Whether it has only steps on the way to an answer, and not the request that they served."""
        orphaned = all(top.span.parent and not top.span.remote for top in self.tops)
        return orphaned and any(top.kind in ("model", "tool") for top in self.tops)

    def is_failed_request(self) -> bool:
        """One that crashed before any model call is still the application's if it is marked for evaluation."""
        keys = (key for step in self.steps for key in (*step.fields, *step.span.resource))
        return self.root.span.error is not None and any(key.startswith("evalops.") for key in keys)

    def stated(self, name: str) -> Any:
        for step in self.downwards:
            if (value := step.span.stated(name)) is not None:
                return value
        return None


def _total(tree: _Tree, amount: str) -> float | None:
    """Wrappers repeat or add up what is below them, but a model call that encloses a tool omits the tool's calls."""
    if not any(amount in step.amounts for step in tree.steps):
        return None
    totals: dict[Step, tuple[float, float, bool]] = {}  # its own calls, those inside tools, and whether one is unknown

    def sum_of(steps: list[Step]) -> tuple[float, float, bool]:
        direct, in_tools, lacking = 0.0, 0.0, False
        for step in steps:
            direct, in_tools, lacking = direct + totals[step][0], in_tools + totals[step][1], lacking or totals[step][2]
        return direct, in_tools, lacking

    for step in reversed(tree.downwards):
        direct, in_tools, lacking = sum_of(tree.children[step])
        if (own := step.amounts.get(amount)) is not None:
            direct, lacking = max(direct, own if step.kind == "model" else own - in_tools), False
        elif step.kind == "model" and not direct:
            lacking = True
        totals[step] = (0, direct + in_tools, lacking) if step.kind == "tool" else (direct, in_tools, lacking)
    direct, in_tools, lacking = sum_of(tree.tops)
    return None if lacking else direct + in_tools


def _tool_calls(tree: _Tree, models: list[Step]) -> list[Row] | None:
    """Those that have a span, and those that a model asked for and that have none. None if they are not known."""
    calls: list[tuple[int, Row]] = []
    unclaimed: defaultdict[str, list[tuple[Any, Row]]] = defaultdict(list)
    for step in (step for step in tree.steps if step.kind == "tool"):
        call, parent = step.tool_call(), tree.downwards[step]
        if not (parent and parent.kind == "tool" and parent.tool_name == call["name"]):
            calls.append((step.span.start, call))
            unclaimed[call["name"]].append((step.call_id, call))
    agents = [step for step in tree.steps if step.kind is None and step.asked]
    witnesses = [step for step in models if step.outputs or not tree.wraps_model(step)] + agents
    if not calls and not (witnesses and all(step.shows_calls for step in witnesses)):
        return None
    results = {str(said.get("tool_call_id")): said["content"] for step in models for said in step.inputs}
    for step in models:
        if any(child.kind == "model" and child.outputs for child in tree.children[step]):
            continue
        for asked in step.asked:
            name, spans = asked["function"]["name"], unclaimed[asked["function"]["name"]]
            if spans:
                call = spans.pop(next((n for n, each in enumerate(spans[:64]) if each[0] == asked["id"]), 0))[1]
            else:
                calls.append((step.span.end, call := {"name": name, "arguments": None, "result": None}))
            if call["arguments"] is None:
                call["arguments"] = parsed(asked["function"]["arguments"])
            if call["result"] is None and asked["id"] is not None:
                call["result"] = parsed(results.get(str(asked["id"])))
    known = Counter(call["name"] for _, call in calls)
    for step in agents:  # an agent's messages repeat the calls below it, so only those beyond them are new
        repeated: Counter[str] = Counter()
        answers = {
            said["tool_call_id"]: said["content"] for said in step.outputs if type(said.get("tool_call_id")) is str
        }
        for asked in step.asked:
            repeated[name := asked["function"]["name"]] += 1
            if repeated[name] > known[name]:
                known[name] += 1
                arguments, result = parsed(asked["function"]["arguments"]), parsed(answers.get(str(asked["id"])))
                calls.append((step.span.end, {"name": name, "arguments": arguments, "result": result}))
    return [call for _, call in sorted(calls, key=lambda timed: timed[0])]


def _retrieved(tree: _Tree) -> list[Row] | None:
    found = [step.documents() for step in tree.steps if step.kind == "retrieval"]
    return None if not found or None in found else [document for each in found for document in each or ()]


def _ratings(span: Span) -> list[Any]:
    given = [span.attributes.get("evalops.feedback")]
    for event in span.events:
        if event.name == _FEEDBACK_EVENT and event.attributes.get("gen_ai.evaluation.name") == _FEEDBACK_NAME:
            given.append(event.attributes.get("gen_ai.evaluation.score.value"))
    return [rating for rating in given if rating is not None]


def _feedback(tree: _Tree) -> Row:
    """The latest. One on another scale is the worst, or its trace would drop out of a mean or a `where`."""
    feedback: Row = {}
    for rating in (rating for step in tree.steps for rating in _ratings(step.span)):
        if (score := number(rating)) is None or score > 1:
            return {"feedback": 0.0, _OFF_SCALE: rating}
        feedback = {"feedback": score}
    return feedback


def _metadata(tree: _Tree, models: list[Step]) -> Row:
    named = (first(step.fields, "gen_ai.response.model", "gen_ai.request.model", "llm.model_name") for step in models)
    own = {
        key.removeprefix(_OWN_METADATA): value
        for step in reversed(tree.downwards)
        for key, value in step.fields.items()
        if key.startswith(_OWN_METADATA) and key != f"{_OWN_METADATA}feedback"
    }
    return own | _present(
        {name: tree.stated(attribute) for name, attribute in _RESOURCE.items()}
        | {"traceId": tree.root.span.trace, "spans": len(tree.steps), "model": next(filter(None, named), None)}
        | {"failed": tree.root.span.error is not None}
        | _feedback(tree)
    )


def _present(fields: Row) -> Row:
    return {name: value for name, value in fields.items() if value is not None}


def _exchange(tree: _Tree, models: list[Step]) -> tuple[Any, str | None, list[Row] | None]:
    """The input, the output and the messages."""
    root = tree.root
    spoken = [step for step in models if step.inputs or step.outputs] or models
    # With no model call, the outermost span that is neither a tool nor a search speaks for the trace.
    others = [step for step in tree.downwards if step.kind is None and step.question() is not None][:1]
    opening = next(iter(spoken or others), root)
    closing = max(spoken or others, key=lambda step: step.span.end, default=root)
    question, reply, messages = root.question(), root.reply(), closing.inputs + closing.outputs
    if question is None:
        question = opening.question()
    if reply is None and root.span.error is not None:  # what a model said on the way was never the answer
        return question, None, None
    if reply is None:
        calls = [step for step in models if step.outputs or step.span.error is not None or not tree.wraps_model(step)]
        final = max(calls, key=lambda step: (step.span.end, bool(step.outputs)), default=closing)
        reply = final.reply() if final.span.error is None else None
    if reply is None and last_reply(messages) is not None:  # or earlier words would be scored as the answer
        messages = []
    return question, reply, messages or None


def row_of(spans: Iterable[Span], is_whole: bool = True) -> Row | None:
    """None for a trace that has nothing to do with a model, such as a health check's."""
    tree = _Tree(spans)
    if is_whole and not any(step.is_generative for step in tree.steps) and not tree.is_failed_request():
        return None
    models = [step for step in tree.steps if step.kind == "model"]
    question, reply, messages = _exchange(tree, models)
    scenario, root, metadata = tree.stated("evalops.scenario"), tree.root.span, _metadata(tree, models)
    row = {
        "id": root.trace,
        "input": question,
        "context": parsed(tree.stated("evalops.context")),
        "risk": highest(*(step.span.risk for step in tree.steps)),
        "scenario": None if scenario is None else str(scenario),
        "metadata": metadata,
    }
    crashed = root.error is not None and reply is None and not any(step.kind for step in tree.steps)
    if not is_whole or crashed or tree.lacks_root() or _OFF_SCALE in metadata:  # with no answer, it counts as unknown
        return _present(row | {"input": question or NO_INPUT})
    totals = {name: total for name in AMOUNTS if (total := _total(tree, name)) is not None}
    timed = [root] if not root.parent else [top.span for top in tree.tops]
    start, end = min(span.start for span in timed), max(span.end for span in timed)
    trace = {"messages": messages, "toolCalls": _tool_calls(tree, models), "retrieved": _retrieved(tree)}
    if trace["toolCalls"] is None:  # or none would follow from messages that lack the replies
        trace["messages"] = None
    row |= {
        "output": reply,
        "trace": _present(trace | {"state": parsed(tree.stated("evalops.state"))}),
        "usage": {name: total if name == "cost" else round(total) for name, total in totals.items()} or None,
        "latency": (end - start) / 1e9 if 0 < start <= end < 2**64 else None,
    }
    return _present(row)
