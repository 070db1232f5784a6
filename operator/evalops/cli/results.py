"""`evalops results`."""

import sys
from typing import Annotated, Literal

import typer

from evalops.cli.destination import OutputFile, chosen_format, destination
from evalops.cli.options import DEFAULT_STORE, NamespaceOption, RunName, StoreOption, open_evidence
from evalops.errors import InputError
from evalops.reports.rows import result_line

_EXTENSIONS = {".jsonl": "jsonl", ".csv": "csv", ".parquet": "parquet"}


def results(
    run: RunName,
    failed: Annotated[bool, typer.Option("--failed", help="Only those that did not pass, errors included.")] = False,
    form: Annotated[
        Literal["jsonl", "csv", "parquet"] | None,
        typer.Option("--format", help="By default from the output's extension, or jsonl."),
    ] = None,
    output: OutputFile = None,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = None,
) -> None:
    """Print a JSON line, or a row of a table, for each case and trial of a run."""
    chosen, terminal = chosen_format(form, output, _EXTENSIONS, "jsonl"), output is None and sys.stdout.isatty()
    if terminal and chosen != "jsonl":
        raise InputError(f"{chosen} is not for a terminal; set --output FILE")
    folder, plan = open_evidence(store, namespace).find_run(run)
    ending = folder.final_ending(plan)
    if ending is None:
        print(f"{plan.run.name} has not finished; these are its results so far", file=sys.stderr)
    found = folder.results(plan, missing=f"not run: {ending.message}" if ending else None)
    kept = (result for result in found if not failed or result.outcome != "passed")
    with destination(output) as file:
        if chosen == "jsonl":
            file.writelines(result_line(result, terminal) for result in kept)
        else:
            from evalops.reports.tables import write_csv, write_parquet

            (write_csv if chosen == "csv" else write_parquet)(plan, kept, file)
