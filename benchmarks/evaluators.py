"""Each evaluator's CPU time a case, the sandbox's included. A judge's server answers at once, and is not counted."""

import asyncio
import resource
import statistics
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import uvloop
import yaml

from evalops.api.plan import Plan
from evalops.api.records import Work
from evalops.api.run import EvalRun
from evalops.cli.catalog import Catalog
from evalops.cli.options import open_evidence
from evalops.facilities import Facilities
from evalops.manifests.load import load_manifests
from evalops.planning.pin import pin
from evalops.runner.examiner import Examiner
from tests.project import manifest
from tests.scripted_server import ScriptedServer, chat

ROUNDS, SECONDS, CONCURRENCY = 3, 0.3, 8
TEXT = "Your refund for order 1042 is on its way, and should reach you within 5 working days. " * 6 + "A: 42"
ROW = {
    "input": "Where is my refund?",
    "output": TEXT,
    "baselineOutput": TEXT[::-1],
    "checks": [{"type": "contains", "value": "refund"}],
    "expected": ["doc-2", "doc-7"],
    "trace": {
        "toolCalls": [{"name": name, "arguments": {"order": 1042}} for name in ("find", "check", "refund")],
        "retrieved": [f"doc-{n}" for n in range(20)],
        "state": {"orders": {"1042": {"status": "refunded", "amount": 42}}},
    },
}
CHECKS: dict[str, dict[str, Any]] = {
    "equals": {"value": TEXT},
    "contains": {"value": "A: 42"},
    "regex": {"value": r"A: \d+"},
    "number": {"value": 42, "extract": "A: (.*)"},
    "json": {"extract": "A: (.*)"},
    "jsonSchema": {"value": {"type": "integer"}, "extract": "A: (.*)"},
    "cel": {"value": "output.endsWith('42')"},
    "toolCalls": {"value": ["find", {"name": "refund", "arguments": {"order": 1042}}], "match": "all"},
    "state": {"value": {"orders": {"1042": {"status": "refunded"}}}},
    "pii": {},
    "fromCase": {},
}
JUDGE = {"provider": "llm", "model": "judge", "rubric": "It cites {{ expected }}."}
EVALUATORS: dict[str, dict[str, Any]] = {
    **{kind: {"checks": [{"type": kind, **fields}]} for kind, fields in CHECKS.items()},
    "retrieval": {"retrieval": {"k": 10}},
    "script": {"script": {"source": "def evaluate(case, result): return '42' in result.output"}},
    "code": {"code": {"program": "assert '42' in {{ output | tojson }}"}},
    "judge": {"judge": JUDGE},
    "pairwise": {"pairwise": JUDGE},
}


def planned(evaluator: dict[str, Any], provider: dict[str, Any], folder: Path) -> tuple[Plan, Work]:
    run = manifest("EvalRun", "run", datasets=["cases"], evaluators=["it"], target={"recorded": {}})
    objects = [
        provider,
        manifest("Dataset", "cases", source={"inline": [ROW]}),
        manifest("Evaluator", "it", **evaluator),
    ]
    (folder / "run.yaml").write_text(yaml.safe_dump_all([*objects, run]))
    manifests, evidence = load_manifests([folder / "run.yaml"]), open_evidence(str(folder / "store"))
    (loaded,) = manifests.of(EvalRun)
    inputs = Catalog(manifests, evidence).inputs_of(loaded)
    metadata = loaded.resource.metadata.model_copy(update={"uid": "benchmark"})
    plan = pin(loaded.resource.model_copy(update={"metadata": metadata}), inputs, evidence)
    return plan, Work("cases", next(evidence.cases(inputs.datasets[0].digest)))


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.thread_time() + children.ru_utime + children.ru_stime


async def spent_on(cases: int, plan: Plan, work: Work) -> float:
    """From opening to closing, since a sandbox's time is known only once it has ended."""

    async def examine(count: int) -> None:
        for _ in range(count):
            if (result := await examiner.examine(0, work)).outcome != "passed":
                raise SystemExit(f"a case did not pass: {result.evaluations}")

    before = cpu_seconds()
    async with AsyncExitStack() as stack:
        examiner = await Examiner.open(Facilities(plan, stack, in_pod=False))
        await asyncio.gather(*(examine(cases // CONCURRENCY) for _ in range(CONCURRENCY)))
    return cpu_seconds() - before


async def cost_of_a_case(plan: Plan, work: Work) -> float:
    await spent_on(CONCURRENCY, plan, work)  # imports
    cases, fixed = 16 * CONCURRENCY, await spent_on(0, plan, work)
    while await spent_on(cases, plan, work) - fixed < SECONDS / 2:
        cases *= 4
    return statistics.median([await spent_on(cases, plan, work) - fixed for _ in range(ROUNDS)]) / cases


def main() -> None:
    print(f"{'evaluator':<12}{'CPU µs a case':>15}{'x equals':>10}")
    costs = {}
    with ScriptedServer() as server:
        server.reply = lambda _: chat('{"reason": "Fine.", "passed": true, "winner": "tie"}')
        for name, evaluator in EVALUATORS.items():
            with tempfile.TemporaryDirectory() as folder:
                costs[name] = uvloop.run(cost_of_a_case(*planned(evaluator, server.provider(), Path(folder))))
            print(f"{name:<12}{costs[name] * 1e6:>15,.1f}{costs[name] / costs['equals']:>10,.1f}", flush=True)


if __name__ == "__main__":
    main()
