"""Where a command's output goes: a file, or standard output."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated

import typer

from evalops.errors import InputError

OutputFile = Annotated[Path | None, typer.Option("--output", "-o", help="A file. By default, standard output.")]


def chosen_format(form: str | None, output: Path | None, by_extension: Mapping[str, str], default: str) -> str:
    if form or output is None:
        return form or default
    if output.suffix.lower() not in by_extension:
        raise InputError(f"{output}: end its name with {', '.join(by_extension)}, or set --format")
    return by_extension[output.suffix.lower()]


@contextmanager
def destination(output: Path | None) -> Iterator[IO[bytes]]:
    """A file is touched only once all of its content is made, so a failure leaves an earlier one as it was."""
    if output is None:
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"cannot write {output}: name a file in a folder that exists")
    with tempfile.TemporaryFile() as draft:
        yield draft
        draft.seek(0)
        with output.open("wb") as file:
            shutil.copyfileobj(draft, file)
