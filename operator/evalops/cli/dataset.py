"""`evalops dataset show`, `diff`, `export` and `push`."""

import shutil
import sys
import tempfile
from collections import Counter
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

from evalops.api.dataset import DatasetStatus
from evalops.cli.data_files import SpecSettings
from evalops.cli.dataset_source import Found, find_cases
from evalops.cli.options import DEFAULT_STORE, NamespaceOption, StoreOption, open_evidence
from evalops.cli.regressions import failures, promote
from evalops.datasets import uploads
from evalops.datasets.counts import Tally
from evalops.datasets.ids import Ids
from evalops.datasets.readers import format_of, open_data
from evalops.datasets.values import canonical
from evalops.errors import InputError
from evalops.text import plural, printable, quote, shorten

dataset = typer.Typer(
    help="Look at, compare, export and upload datasets, and add failures to them.", no_args_is_help=True
)

_SOURCE_HELP = "A data file, a manifest, a folder of them, a stored NAME@VERSION or sha256:…, or with -n a NAME."
SourceArgument = Annotated[str, typer.Argument(metavar="SOURCE", help=_SOURCE_HELP)]
Which = Annotated[str | None, typer.Option("--name", help="Which Dataset, if the manifests have several.")]

_CARD = ("version", "stage", "purpose", "owner", "description", "lineage", "classification", "allowedUse")


dataset.command()(promote)
dataset.command()(failures)


def _recount(found: Found) -> DatasetStatus:
    ids, tally = Ids(), Tally()
    for case in filter(ids.admit, found.cases()):
        tally.add(case)
    return DatasetStatus(digest=found.digest, cases=tally.cases, counts=tally.counts())


@dataset.command()
def show(
    source: SourceArgument,
    limit: Annotated[int, typer.Option(min=0, help="How many cases to show.")] = 3,
    name: Which = None,
    settings: SpecSettings = None,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = None,
) -> None:
    """Show a dataset's card, its counts and its first cases, as they were understood."""
    with find_cases(source, name, settings, store, namespace) as found:
        status = found.status or _recount(found)
        print(f"{plural(status.cases or 0, 'case')}, {found.digest}")
        card = found.spec.dump() if found.spec else {}
        facts = {field: card.get(field) for field in _CARD} | {"encoding": status.encoding}
        for field, counts in status.counts or ():
            facts[field] = ", ".join(f"{value} {count:,}" for value, count in counts.items())
        for field, fact in facts.items():
            if fact:
                print(f"  {field}: {printable(fact)}")
        for case in islice(found.cases(), limit):
            print()
            for field, value in msgspec.to_builtins(case).items():
                print(f"  {field}: {printable(quote(value, 200))}")


@dataset.command()
def diff(
    old: Annotated[str, typer.Argument(help=_SOURCE_HELP)],
    new: Annotated[str, typer.Argument(help="The same.")],
    name: Which = None,
    settings: SpecSettings = None,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = None,
) -> None:
    """List the cases that were added, removed and changed. Exits 1 if there are any."""
    from evalops.datasets.diff import changes

    totals: Counter[str] = Counter()
    with (
        find_cases(old, name, settings, store, namespace) as before,
        find_cases(new, name, settings, store, namespace) as after,
    ):
        for kind, case, fields in changes(before.cases(), after.cases()) if before.digest != after.digest else ():
            totals[kind] += 1
            trial = "" if case.trial is None else f" trial {case.trial}"
            print(printable(f"{kind} {case.id}{trial}: {quote(case.input or case.turns or case.output)}"))
            for field, (was, now) in fields.items():
                print(f"  {field}: {printable(_contrast(was, now))}")
    if totals:
        print(", ".join(f"{totals[kind]:,} {kind}" for kind in ("added", "removed", "changed")))
        raise typer.Exit(1)
    print("the same cases" + ("" if before.digest == after.digest else ", in another order"))


def _contrast(was: object, now: object) -> str:
    """From shortly before the first difference, which may lie deep in a long text."""
    old, new = canonical(was).decode(), canonical(now).decode()
    start = max(next((n for n, (one, other) in enumerate(zip(old, new, strict=False)) if one != other), 0) - 30, 0)
    return " -> ".join(("…" if start else "") + shorten(text[start:], 80) for text in (old, new))


@dataset.command()
def export(
    source: SourceArgument,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file. By default, standard output.")] = None,
    form: Annotated[
        Literal["jsonl", "csv", "xlsx"] | None,
        typer.Option("--format", help="By default from the output's extension, or jsonl."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")] = False,
    name: Which = None,
    settings: SpecSettings = None,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = None,
) -> None:
    """Write a dataset's cases, with their ids, in a form that needs no mapping."""
    from evalops.datasets.export import write_csv, write_xlsx

    chosen = form or (output.suffix.lower()[1:] if output else "jsonl")
    if chosen not in ("jsonl", "csv", "xlsx"):
        raise InputError(f"{output}: name it .jsonl, .csv or .xlsx, or set --format")
    if output and output.exists() and Path(source).exists() and output.samefile(source):
        raise InputError(f"{output} is the source; export to another file")
    if output and output.is_file() and not force:  # it may be the file that a manifest names, or hold someone's edits
        raise InputError(f"{output} exists; export to another file, or replace it with --force")
    terminal = output is None and sys.stdout.isatty()
    if terminal and chosen != "jsonl":
        raise InputError(f"{chosen} is not for a terminal; set --output FILE")
    with find_cases(source, name, settings, store, namespace) as found, tempfile.TemporaryFile() as draft:
        if chosen == "jsonl":
            for line in map(canonical, found.cases()):
                draft.write((printable(line.decode()).encode() if terminal else line) + b"\n")
        else:
            (write_csv if chosen == "csv" else write_xlsx)(found.cases, draft)
        draft.seek(0)
        with output.open("wb") if output else nullcontext(sys.stdout.buffer) as file:
            shutil.copyfileobj(draft, file)
            file.flush()


@dataset.command()
def push(
    file: Annotated[Path, typer.Argument(help="A data file.")],
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = None,
) -> None:
    """Upload a data file, and print the digest for a Dataset's source.digest."""
    with open_data(file) as content:
        if namespace is None:
            digest = uploads.push(open_evidence(store), content, str(file))
        else:
            from evalops.cli.cluster import Cluster
            from evalops.kube.gateway import upload

            cluster, digest = Cluster(namespace), uploads.upload_digest(content, str(file))
            upload(cluster.api, cluster.namespace, content, digest)
    print(digest)
    form = format_of(file.name)
    advice = f"source: {{digest: {digest}}}" + (f" and format: {form}" if form else "")
    print(f"In the Dataset's spec, set {advice}", file=sys.stderr)
