"""`evalops report`."""

import json
from typing import Annotated, Literal

import typer

from evalops.cli.destination import OutputFile, chosen_format, destination
from evalops.cli.options import DEFAULT_STORE, NamespaceOption, RunName, StoreOption, open_evidence
from evalops.reports.html import as_html
from evalops.reports.junit import write_junit
from evalops.reports.markdown import as_markdown
from evalops.reports.overview import overview_of
from evalops.reports.subject import Subject
from evalops.reports.survey import Survey

_EXTENSIONS = {".html": "html", ".md": "markdown", ".xml": "junit", ".json": "json"}


def report(
    run: RunName,
    form: Annotated[
        Literal["html", "markdown", "junit", "json"] | None,
        typer.Option("--format", help="By default from the output's extension, or markdown."),
    ] = None,
    output: OutputFile = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="RUN", help="Compare with this run. The verdict stays as it was.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = None,
) -> None:
    """Write a report of a run: its verdict, and what led to it."""
    chosen = chosen_format(form, output, _EXTENSIONS, "markdown")
    subject = Subject.named(open_evidence(store, namespace), run)
    with destination(output) as file:
        if chosen == "junit":
            write_junit(subject, file)
            return
        survey = Survey(subject, subject.baseline(baseline))
        overview = overview_of(survey)
        if chosen == "html":
            file.write(as_html(survey, overview))
        elif chosen == "markdown":
            file.write(as_markdown(overview).encode())
        else:  # in ASCII, so that no character of a model's can act on a terminal
            file.write(json.dumps(overview, indent=2).encode() + b"\n")
