"""`evalops dataset promote` and `evalops dataset failures`."""

import io
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

from evalops.api.dataset import DatasetSpec, Source
from evalops.cli.options import DEFAULT_STORE, NamespaceOption, RunName, StoreOption, open_evidence
from evalops.datasets.ingest import scan
from evalops.datasets.readers.json_rows import holds_array
from evalops.datasets.values import canonical
from evalops.errors import InputError
from evalops.store.evidence import decode_case
from evalops.text import plural, printable, quote


def _known(content: bytes, path: Path) -> set[str]:
    """By id as well as by content, since a person may have edited either."""
    from evalops.reports.regressions import fingerprint

    known: set[str] = set()

    def note(lines: bytes) -> None:
        known.update(name for case in map(decode_case, lines.splitlines()) for name in (case.id, fingerprint(case)))

    if b"\0" in content[:4]:
        raise InputError(f"{path} is not in UTF-8, so nothing can be added to it; save it as UTF-8")
    if content.strip():
        scan(DatasetSpec(source=Source(file=path.name)), io.BytesIO(content), str(path), note)
    if holds_array(io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace")):
        raise InputError(f"{path} is a JSON array, so no line can be added to it; `evalops dataset export` converts it")
    return known


def promote(
    run: RunName,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .jsonl file to add to.")] = Path("promoted.jsonl"),
    per_cluster: Annotated[int, typer.Option(min=1, help="The most cases for one cause, beside critical ones.")] = 10,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = None,
) -> None:
    """Add a run's failures to a file as drafted regression cases, without duplicates and grouped by cause."""
    from evalops.reports.regressions import draft

    if output.suffix.lower() != ".jsonl":
        raise InputError(f"{output}: name a .jsonl file; `evalops dataset export` converts it")
    content = output.read_bytes() if output.exists() else b""
    folder, plan = open_evidence(store, namespace).find_run(run)
    if folder.ending() is None:
        print(f"{plan.run.name} has not finished; these are its failures so far", file=sys.stderr)
    drafts = draft(plan, folder.results(plan), _known(content, output), per_cluster)
    for cluster in drafts.clusters:
        print(printable(f"{cluster['results']:>6,} failed, {cluster['drafted']:>3,} drafted  {cluster['cause']}"))
    for why, count in drafts.left_out.items():
        print(f"Left out {plural(count, 'failure')} {why}")
    if not drafts.cases:
        print(f"Run {plan.run.name} has no new failure to promote")
        return
    with output.open("ab") as file:
        file.write(b"\n" if content and not content.endswith(b"\n") else b"")
        file.writelines(canonical(case) + b"\n" for case in drafts.cases)
    print(printable(f"Added {plural(len(drafts.cases), 'drafted case')} to {output}."))
    print('Read each, add what is expected of it, and set its state to "approved". Only then does it run.')


def failures(
    run: RunName,
    output: Annotated[Literal["text", "json"], typer.Option("--output", "-o", help="json adds lineage.")] = "text",
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = None,
) -> None:
    """Show which of a run's promoted cases are fixed, which still fail, and which came back."""
    from evalops.reports.past_failures import STANDINGS, history

    evidence = open_evidence(store, namespace)
    _, plan = evidence.find_run(run)
    if not (rows := history(evidence, plan)):
        raise InputError(f"run {plan.run.name} has no approved case that `evalops dataset promote` wrote")
    if output == "json":
        typer.echo(msgspec.json.encode(rows))
        return
    for row in rows:
        print(printable(f"{row['standing']:<13}  {row['dataset']}/{row['caseId']}  {quote(row['input'], 60)}"))
        if row["reason"]:
            passed = f" (it passed in {row['lastPassedIn']})" if row["lastPassedIn"] else ""
            print(printable(f"{'':15}{row['reason']}{passed}"))
    counts = Counter(row["standing"] for row in rows)
    print(", ".join(f"{counts[standing]:,} {standing}" for standing in STANDINGS))
