"""`evalops diff`."""

from typing import Annotated, Literal

import typer

from evalops.cli.options import DEFAULT_STORE, NamespaceOption, StoreOption, open_evidence
from evalops.errors import InputError
from evalops.reports.diff import as_json, as_lines, diff_of
from evalops.store.evidence import Evidence, RunEvidence


def diff(
    baseline: Annotated[str, typer.Argument(metavar="A", help="The earlier run: its name or its UID.")],
    candidate: Annotated[str, typer.Argument(metavar="B", help="The run to compare with it.")],
    output: Annotated[Literal["text", "json"], typer.Option("--output", "-o", help="json adds the outputs.")] = "text",
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = None,
) -> None:
    """Compare two runs: what changed, and every case that newly fails or is newly fixed."""
    evidence = open_evidence(store, namespace)
    found = diff_of(_ended(evidence, baseline), _ended(evidence, candidate))
    typer.echo(as_json(found) if output == "json" else "\n".join(as_lines(found)))


def _ended(evidence: Evidence, name: str) -> RunEvidence:
    folder, plan = evidence.find_run(name)
    if folder.final_ending(plan) is None:
        state = "is in review" if folder.ending() else "has not finished"
        raise InputError(f"run {name} {state}; compare it once it has ended")
    return folder
