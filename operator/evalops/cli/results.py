"""`evalops results`."""

import sys
from typing import Annotated

import typer

from evalops.cli.options import DEFAULT_STORE, NamespaceOption, RunName, StoreOption, open_evidence
from evalops.reports.rows import result_line


def results(
    run: RunName,
    failed: Annotated[bool, typer.Option("--failed", help="Only those that did not pass, errors included.")] = False,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = None,
) -> None:
    """Print a JSON line for each case and trial of a run."""
    folder, plan = open_evidence(store, namespace).find_run(run)
    ending = folder.ending()
    if ending is None:
        print(f"{plan.run.name} has not finished; these are its results so far", file=sys.stderr)
    write, terminal = sys.stdout.buffer.write, sys.stdout.isatty()
    for result in folder.results(plan, missing=f"not run: {ending.message}" if ending else None):
        if not failed or result.outcome != "passed":
            write(result_line(result, terminal))
    sys.stdout.flush()
