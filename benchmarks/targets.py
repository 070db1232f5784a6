"""The CPU time that a further case costs through `evalops run`, for each kind of target, beside the plain model."""

import json
import shutil
import tempfile
from pathlib import Path

from benchmarks.measure import EVALOPS, Cost, cost_of, median_of
from tests.project import Project, evaluation, manifest
from tests.scripted_server import ScriptedServer, chat, events, tool_call

ROUNDS, CASES, TOKENS = 3, 4000, 100
MODEL = {"provider": "llm", "name": "small"}
TOOL = {"name": "order", "parameters": {"type": "object"}, "result": {"id": "{{ arguments.id }}"}}
STREAM = events(*[{"choices": [{"delta": {"content": "ok "}}]}] * TOKENS, "[DONE]")
TARGETS = {
    "model": {"model": MODEL},
    "model, a prompt template": {"model": MODEL | {"prompt": "Q: {{ input }}"}},
    "model, one tool call": {"model": MODEL | {"tools": [TOOL]}},
    "service": {"service": {"provider": "llm", "path": "/agent"}},
    f"service, a stream of {TOKENS} events": {"service": {"provider": "llm", "path": "/stream", "stream": True}},
    "python, with its own process": {"python": {"function": "agent.py:answer"}},
}


def reply(call):
    if call.request.path == "/v1/stream":
        return STREAM
    if call.request.path == "/v1/agent":
        return {"output": "ok"}
    if "tools" in call.body and call.body["messages"][-1]["role"] == "user":
        return chat(None, "tool_calls", tool_calls=[tool_call("order", {"id": 7})])
    return chat("ok")


def measure(project: Project, server: ScriptedServer, target: dict, cases: int) -> Cost:
    project.write("cases.jsonl", "".join(json.dumps({"input": f"Where is order {n}?"}) + "\n" for n in range(cases)))
    _, *rest = evaluation([], checks=[{"type": "contains", "value": "ok"}], target=target)
    project.write("eval.yaml", [server.provider(), manifest("Dataset", "cases", source={"file": "cases.jsonl"}), *rest])
    cost = cost_of([EVALOPS, "run", "eval.yaml"], project.folder)
    shutil.rmtree(project.folder / ".evalops")
    server.calls.clear()
    return cost


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ScriptedServer() as server:
        server.reply = reply
        project = Project(Path(folder), None)
        project.write("agent.py", "def answer(input, context):\n    return 'ok'\n")
        sides = [(name, cases) for name in TARGETS for cases in (1, CASES)]
        rounds = [{side: measure(project, server, TARGETS[side[0]], side[1]) for side in sides} for _ in range(ROUNDS)]
    costs = {side: median_of(each[side] for each in rounds) for side in sides}
    further = {name: (costs[name, CASES].cpu - costs[name, 1].cpu) / (CASES - 1) for name in TARGETS}
    print(f"{CASES:,} cases, medians of {ROUNDS} alternating rounds")
    print("| Target | CPU ms a further case | Against `model` | One case, wall s |\n|---|---|---|---|")
    for name, cpu in further.items():
        print(f"| {name} | {cpu * 1000:.2f} | {cpu / further['model']:.1f}x | {costs[name, 1].wall:.2f} |")


if __name__ == "__main__":
    main()
