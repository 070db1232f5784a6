"""Calls nothing: the answer is in the case already."""

from evalops.api.records import Answer, Work
from evalops.api.targets import RecordedTarget
from evalops.errors import MeasurementError
from evalops.facilities import Facilities
from evalops.transcripts import last_reply


class Recorded:
    def __init__(self, spec: RecordedTarget) -> None:
        self._absent = (
            f"run {spec.run} has no answer to this case"
            if spec.run
            else "the case has no recorded output; add that column, or map one with the Dataset's fields.output"
        )

    async def answer(self, work: Work) -> Answer:
        if work.rescored:
            return work.rescored
        case = work.case
        output = case.output
        if output is None:
            if case.trace is None:
                raise MeasurementError(self._absent)
            output = last_reply(case.trace.messages or [])
        return Answer(output, case.trace, case.usage, case.latency)


async def open_target(spec: RecordedTarget, _: Facilities) -> Recorded:
    return Recorded(spec)
