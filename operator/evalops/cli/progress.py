"""A progress bar, where a person is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evalops.text import printable


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int | None, str], None]]:
    """Gives a function of (done, total, note). Off a terminal it shows nothing."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    name, note = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[note]}"))
    columns = (name, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), note)
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as progress:
        task = progress.add_task(title, total=None, note="")
        yield lambda done, total, text: progress.update(task, completed=done, total=total, note=printable(text))
