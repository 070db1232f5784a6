"""`evalops review`."""

import getpass
import re
import sys
from pathlib import Path
from typing import Annotated

import typer
import yaml

from evalops.api.dataset import WITHHELD_PURPOSES
from evalops.api.fields import NAME_PATTERN, PATTERN_ADVICE
from evalops.cli.destination import destination
from evalops.cli.options import DEFAULT_STORE, NamespaceOption, RunName, StoreOption, open_evidence
from evalops.datasets.holdouts import withheld_datasets
from evalops.errors import InputError
from evalops.lifecycle.statuses import ExitCode
from evalops.reviews.desk import Clerk, Desk, LocalClerk, withheld_advice
from evalops.reviews.labelled import manifest_of, write_cases
from evalops.reviews.sheets import read_sheet, write_sheet
from evalops.store.evidence import Evidence
from evalops.text import plural, printable

ReviewerOption = Annotated[
    str | None,
    typer.Option("--reviewer", envvar="EVALOPS_REVIEWER", help="Your name in a local store. By default, your login."),
]
_CODES = {
    **dict.fromkeys(("passed", "approved", "noGate"), ExitCode.PROMOTE),
    **dict.fromkeys(("reviewing", "approvalRequired"), ExitCode.WAITING),
    "blocked": ExitCode.BLOCKED,
}


def open_for_review(store: str, namespace: str | None, reviewer: str | None) -> tuple[Evidence, Clerk]:
    if namespace is not None:
        from evalops.cli.cluster import Cluster
        from evalops.kube.reviews import ClusterClerk

        cluster = Cluster(namespace)
        clerk = ClusterClerk(cluster.api, cluster.namespace)
        if reviewer not in (None, clerk.reviewer):
            raise InputError(f"on a cluster you review as {clerk.reviewer}; leave out --reviewer and EVALOPS_REVIEWER")
        return cluster.evidence(), clerk
    try:
        name = (getpass.getuser() if reviewer is None else reviewer).strip()
    except (KeyError, OSError):  # a container's UID may have no name
        name = "local"
    if not 0 < len(name) <= 256 or not name.isprintable():
        raise InputError("--reviewer takes a name of 1 to 256 printable characters")
    return open_evidence(store), LocalClerk(name)


def review(
    run: RunName,
    sheet: Annotated[Path | None, typer.Option(help="Write the answers that wait for you to a new CSV file.")] = None,
    submit: Annotated[Path | None, typer.Option(help="Hand in the labels in this CSV or xlsx file.")] = None,
    dataset: Annotated[
        Path | None, typer.Option(help="Write the settled labels as a calibration Dataset: NAME.yaml and NAME.jsonl.")
    ] = None,
    evaluator: Annotated[str | None, typer.Option(help="With --dataset, whose labels, if several asked.")] = None,
    reviewer: ReviewerOption = None,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = None,
) -> None:
    """Label a run's answers through a spreadsheet, or show where its review stands. Exits as `evalops run` does."""
    if sum(option is not None for option in (sheet, submit, dataset)) > 1:
        raise InputError("give one of --sheet, --submit and --dataset")
    evidence, clerk = open_for_review(store, namespace, reviewer)
    desk = Desk(*evidence.find_run(run), clerk)
    if sheet:
        return _write_sheet(desk, sheet)
    if dataset:
        return _write_dataset(desk, dataset, evaluator)
    if submit:
        counted = desk.submit(marks := read_sheet(desk, submit))
        rest = "" if counted == len(marks) else " The rest were settled, not yours to label, or labelled by you before."
        print(printable(f"{counted:,} of {plural(len(marks), 'label')} counted for {clerk.reviewer}.{rest}"))
    raise typer.Exit(_show(desk))


def _show(desk: Desk) -> ExitCode:
    name, closing = desk.plan.run.name, desk.sitting.closing
    if closing is None:
        print(f"{name}: IN REVIEW\n  {desk.sitting.tally.progress()}")
        print(printable(f"  {desk.obstacle() or f'{len(desk.waiting()):,} for {desk.clerk.reviewer}'}"))
        return ExitCode.WAITING
    from evalops.reports.people import panel_lines
    from evalops.reports.subject import HEADLINES, Subject

    subject = Subject.of(desk.sitting.run, desk.plan)
    print(f"{name}: {HEADLINES[subject.standing].upper()}\n  {printable(subject.explanation)}")
    for line in (line for panel in closing.panels for line in panel_lines(panel)):
        print(f"  {printable(line)}")
    return _CODES.get(subject.standing, ExitCode.ERROR)


def _new(path: Path, suffix: str) -> Path:
    if path.suffix.lower() != suffix or path.exists():  # an earlier sheet may hold hours of work
        raise InputError(f"cannot write {path}: name a new file that ends in {suffix}")
    return path


def _write_sheet(desk: Desk, path: Path) -> None:
    if obstacle := desk.obstacle():
        raise InputError(obstacle)
    with destination(_new(path, ".csv")) as file:
        rows, withheld = write_sheet(desk, file)
        if withheld and not rows:
            raise InputError(withheld_advice(desk.plan))
    if withheld:
        print(f"{plural(withheld, 'answer')} left out: {withheld_advice(desk.plan)}", file=sys.stderr)
    print(
        printable(f"Wrote {plural(rows, 'answer')} to {path}. Label each pass or fail, and hand it in with --submit.")
    )


def _write_dataset(desk: Desk, path: Path, evaluator: str | None) -> None:
    run, plan, closing, asked = desk.sitting.run, desk.plan, desk.sitting.closing, list(desk.sitting.tally.panels)
    if closing is None:
        raise InputError(
            f"labels stay hidden until the review is closed, and there are {desk.sitting.tally.progress()}"
        )
    if (evaluator := evaluator or (asked[0] if len(asked) == 1 else None)) is None or evaluator not in asked:
        raise InputError(f"set --evaluator to one of {', '.join(asked)}")
    if not re.fullmatch(NAME_PATTERN, path.stem):
        raise InputError(f"{path} names the Dataset, so it needs {PATTERN_ADVICE[NAME_PATTERN]}")
    cases = _new(_new(path, ".yaml").with_suffix(".jsonl"), ".jsonl")
    # A calibration Dataset is open to every reader.
    guarded = withheld_datasets(run.namespace, plan)
    with destination(cases) as file:
        if not (labels := write_cases(run, plan, closing, evaluator, guarded, file)):
            raise InputError(f"{evaluator} settled no answer outside {' and '.join(WITHHELD_PURPOSES)} datasets")
    path.write_text(yaml.safe_dump(manifest_of(path.stem, cases.name, plan, evaluator), sort_keys=False), "utf-8")
    print(printable(f"Wrote Dataset {path.stem} to {path}: {sum(labels):,} passed and {labels.count(False):,} failed."))
    if guarded:
        print(f"The cases of {', '.join(sorted(guarded))} are left out, since they are held out.", file=sys.stderr)
    if len(set(labels)) == 1:
        print("A calibration needs both labels; add cases with the other.", file=sys.stderr)
