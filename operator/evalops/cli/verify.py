"""`evalops verify`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from evalops.binder.checksums import UNSIGNED
from evalops.binder.verification import UnsoundError, verify_binder
from evalops.errors import InputError
from evalops.reports.subject import HEADLINES
from evalops.text import plural, printable


def verify(
    binder: Annotated[Path, typer.Argument(help="A folder that `evalops export` wrote.")],
    digest: Annotated[str | None, typer.Option(help="The binder digest that was kept when it was exported.")] = None,
) -> None:
    """Check a binder's hashes and recompute its verdict, offline. Exits with 1 if anything differs."""
    if digest is not None and not re.fullmatch(r"(sha256:)?[0-9a-f]{64}", digest := digest.strip().lower()):
        raise InputError("--digest takes sha256: and 64 hexadecimal digits, as `evalops export` printed them")
    try:
        run, sealed = verify_binder(binder, digest)
    except UnsoundError as unsound:
        print("NOT VERIFIED", *(f"  {printable(problem)}" for problem in unsound.problems), sep="\n")
        raise typer.Exit(1) from None
    print(f"Verified: {plural(sealed.files, 'file')} match their hashes, and none is added or missing.")
    print(f"The results give the recorded verdict. {run.plan.run.name}: {HEADLINES[run.standing].upper()}")
    print(f"  {printable(run.explanation)}\nBinder digest: {sealed.digest}")
    print(UNSIGNED if digest is None else "It is the digest that you gave, so this is the binder that it was taken of.")
