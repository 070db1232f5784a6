"""What `evalops run` costs for each kind of target and for long answers, at a usual size and at ten times that."""

import json
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from benchmarks.measure import EVALOPS, Cost, cost_of
from tests.project import Project, evaluation, manifest
from tests.scripted_server import ScriptedServer, chat, events, tool_call

MODEL = {"provider": "llm", "name": "small"}
TOOL = {"name": "order", "parameters": {"type": "object"}, "result": {"id": "{{ arguments.id }}"}}
RECORDED = {"recorded": {}}


def service(path: str, **spec: object) -> dict:
    return {"service": {"provider": "llm", "path": path, **spec}}


def questions(count: int, **fields: object) -> list[dict]:
    return [{"input": f"Where is order {n}?", **fields} for n in range(count)]


def conversations(count: int, turns: int) -> list[dict]:
    return [{"turns": [{"input": f"And item {turn} of order {n}?"} for turn in range(turns)]} for n in range(count)]


def sized(size: int) -> list[dict]:
    """Cases that tell the server how long an answer to give."""
    return questions(200, context={"size": size})


@dataclass(frozen=True)
class Load:
    name: str
    size: int
    target: dict
    unit: str = "cases"
    rows: Callable[[int], list[dict]] = questions
    calls: Callable[[int], int] = lambda size: size
    run: dict = field(default_factory=dict)


LOADS = [
    Load("model", 2000, {"model": MODEL}),
    Load("model, a prompt template", 2000, {"model": MODEL | {"prompt": "Q: {{ input }}"}}),
    Load("model, one tool call", 1000, {"model": MODEL | {"tools": [TOOL]}}, calls=lambda size: 2 * size),
    Load("model, 5 repeats", 400, {"model": MODEL}, calls=lambda size: 5 * size, run={"repeats": 5}),
    Load("model, 4 turns", 500, {"model": MODEL}, rows=lambda size: conversations(size, 4), calls=lambda n: 4 * n),
    Load("service", 2000, service("/agent")),
    Load(
        "service, 100 events", 500, service("/stream", stream=True), rows=lambda n: questions(n, context={"size": 100})
    ),
    Load("python", 2000, {"python": {"function": "agent.py:answer"}}, calls=lambda _: 0),
    Load("recorded", 5000, RECORDED, rows=lambda size: questions(size, output="ok"), calls=lambda _: 0),
    Load(
        "rescoring", 5000, {"recorded": {"run": "first"}}, rows=lambda n: questions(n, output="ok"), calls=lambda _: 0
    ),
    Load("200 long outputs", 50_000, service("/long"), "characters", sized, lambda _: 200),
    Load("200 long streams", 500, service("/stream", stream=True), "events", sized, lambda _: 200),
    Load("200 long traces", 100, service("/trace"), "tool calls", sized, lambda _: 200),
    Load("200 long conversations", 5, {"model": MODEL}, "turns", lambda n: conversations(200, n), lambda n: 200 * n),
]


@cache
def long_reply(path: str, size: int) -> bytes:
    if path == "/v1/stream":
        return events(*[{"choices": [{"delta": {"content": f"ok{n} "}}]} for n in range(size)], "[DONE]")
    if path == "/v1/long":
        return json.dumps({"output": "ok " + " ".join(f"w{n * 7919 % 9973:04}" for n in range(size // 6))}).encode()
    messages = []
    for n in range(size):
        messages.append({"role": "assistant", "tool_calls": [tool_call("order", {"id": n}, f"call-{n}")]})
        messages.append({"role": "tool", "tool_call_id": f"call-{n}", "content": f"Order {n} is on its way."})
    return json.dumps({"output": "ok", "trace": {"messages": messages}}).encode()


def reply(call):
    if size := call.body.get("context", {}).get("size"):
        return long_reply(call.request.path, size)
    if call.request.path == "/v1/agent":
        return {"output": "ok"}
    if "tools" in call.body and call.body["messages"][-1]["role"] == "user":
        return chat(None, "tool_calls", tool_calls=[tool_call("order", {"id": 7})])
    return chat("ok")


def measure(server: ScriptedServer, load: Load, size: int) -> Cost:
    rows = load.rows(size)
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder), None)
        project.write("agent.py", "def answer(input, context):\n    return 'ok'\n")
        project.write("cases.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
        _, check, gate, run = evaluation(
            [], checks=[{"type": "contains", "value": "ok"}], target=load.target, **load.run
        )
        shared = [server.provider(), manifest("Dataset", "cases", source={"file": "cases.jsonl"}), check, gate]
        if earlier := load.target.get("recorded", {}).get("run"):
            project.write("eval.yaml", [*shared, manifest("EvalRun", earlier, **run["spec"] | {"target": RECORDED})])
            cost_of([EVALOPS, "run", "eval.yaml"], project.folder)
        project.write("eval.yaml", [*shared, run])
        server.calls.clear()
        cost = cost_of(["sh", "-c", 'exec "$0" run eval.yaml > said', EVALOPS], project.folder)
        said = Path(folder, "said").read_text()
    if len(server.calls) != load.calls(size) or not re.search(rf"\bof {len(rows):,} cases? passed", said):
        sys.exit(f"{load.name} made {len(server.calls):,} calls, where {load.calls(size):,} were due:\n{said}")
    return cost


def main() -> None:
    print("CPU is that of all processes, less that of a run of size 1.\n")
    print("| Target | Usual size | CPU s | CPU s, ten times | Growth | Peak MiB | MiB, ten times | Growth |")
    print("|---" * 8 + "|")
    with ScriptedServer() as server:
        server.reply = reply
        for load in LOADS:
            if sys.argv[1:] and not any(word in load.name for word in sys.argv[1:]):
                continue
            start = min(measure(server, load, 1).cpu for _ in range(2))
            usual, large = measure(server, load, load.size), measure(server, load, 10 * load.size)
            cpu = usual.cpu - start, large.cpu - start
            print(
                f"| {load.name} | {load.size:,} {load.unit} | {cpu[0]:.2f} | {cpu[1]:.2f} | {cpu[1] / cpu[0]:.1f}x "
                f"| {usual.mebibytes:.0f} | {large.mebibytes:.0f} | {large.mebibytes / usual.mebibytes:.2f}x |",
                flush=True,
            )


if __name__ == "__main__":
    main()
