"""One question to a judge."""

from typing import NamedTuple

from evalops.api.fields import seconds
from evalops.api.judge import Judge
from evalops.api.records import Usage
from evalops.errors import MeasurementError
from evalops.evaluators.judging import UNUSABLE_REPLY
from evalops.evaluators.judging.prompt import Prompt
from evalops.evaluators.judging.reply import Decision, UnusableReplyError, Verdict, read_verdict
from evalops.facilities import Facilities
from evalops.providers.clock import Clock
from evalops.targets.reasoning import split_reasoning
from evalops.text import quote, shorten

# Any other, known or not, may mean that the verdict was still to come.
_FINISHED = (None, "stop")


class Heard(NamedTuple):
    verdict: Verdict | None
    usage: Usage | None = None  # None if no reply came
    fault: str | None = None
    reply: str | None = None  # of an unusable one

    @property
    def labels(self) -> list[str]:
        return [] if self.reply is None else [UNUSABLE_REPLY]


class Asker:
    def __init__(self, spec: Judge, decision: Decision, facilities: Facilities) -> None:
        self._model = facilities.chat_model(spec.provider, spec.model, spec.parameters)
        self._seconds = seconds(facilities.plan.spec.execution.case_timeout)
        self._decision = decision

    async def ask(self, prompt: Prompt) -> Heard:
        try:
            reply = await self._model.complete(prompt.messages, Clock(self._seconds))
        except MeasurementError as error:
            return Heard(None, fault=f"the judge did not answer: {error}")
        usage = reply.usage or Usage()  # it was paid for, by an unknown amount
        try:
            if reply.finish_reason not in _FINISHED:
                raise UnusableReplyError(f"it was cut off or refused, with {quote(reply.finish_reason)}")
            return Heard(read_verdict(split_reasoning(reply.text)[0], prompt, self._decision), usage)
        except UnusableReplyError as error:
            return Heard(None, usage, f"the judge's reply is unusable: {error}", shorten(reply.text, 800))
