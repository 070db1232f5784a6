"""An agent that is reached over HTTP."""

import re
from functools import partial
from typing import Any

import msgspec

from evalops.api.fields import TARGET_NAMES, seconds
from evalops.api.records import Answer, Trace, Work
from evalops.api.targets import REPLY_NAMES, Request, ServiceTarget
from evalops.errors import MeasurementError
from evalops.expressions.paths import compile_path
from evalops.expressions.templates import compile_tree, is_template
from evalops.facilities import Facilities
from evalops.providers.anthropic import read_message
from evalops.providers.clock import Clock
from evalops.providers.connection import Connection, Reading
from evalops.providers.openai import UNREADABLE, Reply, read_completion, unreadable
from evalops.providers.streams import join_stream
from evalops.providers.usage import add_cost
from evalops.targets.conversation import Question, converse
from evalops.targets.reports import checked_trace, reported_answer
from evalops.text import as_text, quote

_OUTPUT_FIELDS = ("answer", "response", "reply", "text", "content")
_encode = msgspec.json.Encoder().encode


class Service:
    def __init__(self, spec: Request, connection: Connection, facilities: Facilities) -> None:
        self._connection = connection
        self._path = compile_path(spec.path, TARGET_NAMES)
        self._url = None if is_template(spec.path) else connection.url(self._path({}))
        self._body = None if spec.body is None else compile_tree(spec.body, TARGET_NAMES)
        self._fields = {name: compile_tree(tree, REPLY_NAMES) for name, tree in spec.fields if tree is not None}
        self._reads_error = bool(re.search(r"\berror\b", as_text(spec.fields.output)))  # then it is an answer
        self._reading = Reading(self._read, join_stream if spec.stream else None)
        self._timeout = seconds(facilities.plan.spec.execution.case_timeout)
        asked = spec.body if isinstance(spec.body, dict) else {}
        self._model = asked.get("model")
        self._offers_tools = "tools" in asked

    async def answer(self, work: Work) -> Answer:
        clock = Clock(self._timeout)
        return await converse(work.case, partial(self._ask, bool(work.case.turns), clock), clock)

    async def _ask(self, in_conversation: bool, clock: Clock, question: Question) -> Answer:
        if self._body:
            body = self._body(question)
        else:
            body = question if in_conversation else {"input": question["input"], "context": question["context"]}
        url = self._url or self._connection.url(self._path(question))
        return await self._connection.post(url, _encode(body), clock, self._reading)

    def _read(self, body: bytes) -> Answer:
        reply = _parsed(body)
        given = reply if isinstance(reply, dict) else {}
        if given.get("error") and not self._reads_error:
            raise MeasurementError(f"the reply is an error: {quote(given['error'], 300)}")
        try:
            chat = _as_chat(given, body)
        except MeasurementError:
            if "output" not in self._fields:
                raise
            chat = None  # its `choices` mean something else
        parts = {name: render({"reply": reply}) for name, render in self._fields.items()}
        if "output" not in parts:
            parts["output"] = chat.text if chat else _output_in(reply)
        try:
            answer = reported_answer(**{"trace": given.get("trace"), "usage": given.get("usage"), **parts})
        except MeasurementError as error:
            advice = 'say in `fields` where it is, or with "{{ none }}" that a trace or usage is not there'
            raise MeasurementError(f"{error}; {advice}") from None
        if chat:
            answer.trace = self._with_chat(answer.trace or Trace(), chat)
        prices = self._connection.spec.prices
        if model := next((m for m in (given.get("model"), self._model) if isinstance(m, str) and m in prices), None):
            add_cost(answer.usage, prices[model])
        return answer

    def _with_chat(self, trace: Trace, chat: Reply) -> Trace:
        """An agent behind a chat API may call tools out of sight, so a reply without calls proves that there were none
        only if the tools were ours."""
        if trace.tool_calls is None and (chat.calling or self._offers_tools):
            trace.tool_calls = checked_trace([chat.message()]).tool_calls
        trace.messages = trace.messages or [chat.message()]
        trace.reasoning = trace.reasoning or chat.reasoning
        trace.finish_reason = trace.finish_reason or chat.finish_reason
        return trace


def _parsed(body: bytes) -> Any:
    """JSON, or else text. Broken JSON and unjoined events are no text: a check could find its words in their fields."""
    try:
        return msgspec.json.decode(body)
    except UNREADABLE as error:
        start = body.lstrip()
        if start.startswith((b"data:", b"event:")):
            raise MeasurementError("the reply is server-sent events; set `stream: true`") from None
        if start[:14].lower().startswith((b"<!doctype html", b"<html")):
            raise MeasurementError("the reply is a web page, such as a proxy's; send HTML inside JSON") from None
        if not start or re.match(rb'[\[{]\s*["{]|\{\n', start):
            raise unreadable(body, "whole", error) from None
        return body.decode(errors="replace")


def _as_chat(reply: dict[str, Any], body: bytes) -> Reply | None:
    if "output" in reply:
        return None
    if "choices" in reply:
        return read_completion(body)
    return read_message(body) if reply.get("type") == "message" and isinstance(reply.get("content"), list) else None


def _output_in(reply: Any) -> Any:
    if not isinstance(reply, dict | list):
        return reply
    if isinstance(reply, dict):
        found = ["output"] if "output" in reply else [f for f in _OUTPUT_FIELDS if isinstance(reply.get(f), str)]
        if len(found) == 1:
            return reply[found[0]]
    advice = 'set fields.output to a template such as "{{ reply.answer }}"'
    raise MeasurementError(f"it is not clear where the answer is in {quote(reply, 200)}; {advice}")


async def open_target(spec: ServiceTarget, facilities: Facilities) -> Service:
    return Service(spec, facilities.connection(spec.provider), facilities)
