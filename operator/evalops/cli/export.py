"""`evalops export`."""

from pathlib import Path
from typing import Annotated

import typer

from evalops.binder.assemble import assemble
from evalops.binder.checksums import UNSIGNED
from evalops.cli.options import DEFAULT_STORE, NamespaceOption, RunName, StoreOption, open_evidence
from evalops.reports.subject import Subject
from evalops.text import plural, printable


def export(
    run: RunName,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new folder. By default, the run's name and -binder.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = None,
) -> None:
    """Write a run's evidence binder: a folder that `evalops verify` checks offline."""
    subject = Subject.named(open_evidence(store, namespace), run)
    folder = output or Path(f"{subject.plan.run.name}-binder")
    sealed = assemble(subject, folder)
    print(f"Wrote {plural(sealed.files, 'file')} to {printable(str(folder))}. Start with memo.md.")
    print(f"Binder digest: {sealed.digest}\n{UNSIGNED}")
