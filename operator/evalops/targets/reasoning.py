"""Reasoning is kept in the trace and never scored."""

import re

from evalops.api.records import Answer, Trace

# Some chat templates put the opening tag in the prompt, which leaves the closing one alone on its line.
_THOUGHT = re.compile(r"\s*<think>(.*?)(?:</think>|\Z)\s*|((?:(?!<think>).)*?)^</think>$\s*", re.DOTALL | re.MULTILINE)


def split_reasoning(text: str) -> tuple[str, str | None]:
    """The answer, and the reasoning that came before it."""
    if "think>" not in text or not (thought := _THOUGHT.match(text)):
        return text, None
    return text[thought.end() :], (thought[1] or thought[2] or "").strip()


def set_reasoning_aside(answer: Answer) -> Answer:
    if answer.output and "think>" in answer.output:
        answer.output, reasoning = split_reasoning(answer.output)
        if reasoning:
            answer.trace = answer.trace or Trace()
            answer.trace.reasoning = "\n".join(filter(None, (answer.trace.reasoning, reasoning)))
    return answer
