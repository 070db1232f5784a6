"""Reasoning is kept in the trace and never scored."""

import re

from evalops.api.records import Answer, Trace

# Some chat templates put the opening tag in the prompt. A lone tag within a line is only being talked about.
_LONE_END = re.compile(r"^[ \t]*</think>|</think>[ \t\r]*$", re.MULTILINE)


def split_reasoning(text: str) -> tuple[str, str | None]:
    """The answer, and the reasoning that came with it."""
    if "think>" not in text:
        return text, None
    thoughts = []
    first, *opened = text.split("<think>")
    if end := _LONE_END.search(first):
        thoughts.append(first[: end.start()])
        first = first[end.end() :]
    said = [first]
    for part in opened:
        thought, closed, rest = part.partition("</think>")
        if closed or not said[-1].rpartition("\n")[2].strip():  # or it was cut off while thinking
            thoughts.append(thought)
            said.append(rest.lstrip())
        else:
            said.append(f"<think>{part}")
    return ("".join(said).lstrip(), "\n".join(map(str.strip, thoughts))) if thoughts else (text, None)


def set_reasoning_aside(answer: Answer) -> Answer:
    if answer.output and "think>" in answer.output:
        answer.output, reasoning = split_reasoning(answer.output)
        if reasoning:
            answer.trace = answer.trace or Trace()
            answer.trace.reasoning = "\n".join(filter(None, (answer.trace.reasoning, reasoning)))
    return answer
