"""The target calls that `stopWhenBlocked` saves, where the case at fault is the last of the file."""

import json
import tempfile
import time
from pathlib import Path

import yaml

from benchmarks.measure import EVALOPS, cost_of
from tests.project import evaluation, manifest
from tests.scripted_server import ScriptedServer, chat

SIZES = (1000, 10_000)


def calls(server: ScriptedServer, folder: Path, **run: object) -> int:
    dataset = manifest("Dataset", "cases", source={"file": "cases.jsonl"})
    rest = evaluation([], target={"model": {"provider": "llm", "name": "m"}}, **run)[1:]
    (folder / "eval.yaml").write_text(yaml.safe_dump_all([server.provider(), dataset, *rest]))
    server.calls.clear()
    cost_of([EVALOPS, "run", "eval.yaml"], folder, exit_code=1)
    time.sleep(0.2)  # calls that were abandoned in flight count too
    return len(server.calls)


def main() -> None:
    print("| At fault | Cases | Calls without | Calls with | Fewer by | Target |\n" + "|---" * 6 + "|")
    for size in SIZES:
        for fault, risk in (("a critical case", "critical"), ("a case that failed before", "medium")):
            with ScriptedServer() as server, tempfile.TemporaryDirectory() as scratch:
                server.reply = lambda _: chat("ok")
                rows = [{"input": str(n), "expected": "ok"} for n in range(size - 1)]
                rows.append({"input": "last", "expected": "no", "risk": risk})
                Path(scratch, "cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
                whole = calls(server, Path(scratch))
                early = calls(server, Path(scratch), execution={"stopWhenBlocked": True})
                print(f"| {fault} | {size:,} | {whole:,} | {early:,} | {whole / early:.0f}x | 10x |")


if __name__ == "__main__":
    main()
