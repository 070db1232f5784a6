"""Dispatches to a command, and turns failures into messages and exit codes."""

import gc
import io
import os
import signal
import sys
import traceback
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from evalops import __version__
from evalops.errors import InputError, UnavailableError
from evalops.text import printable

# Each command is a function, or a Typer of subcommands. Only the one that is called is imported.
COMMANDS = {
    "run": "run:run",
    "validate": "validate:validate",
    "results": "results:results",
    "apply": "apply:apply",
    "wait": "wait:wait",
    "review": "review:review",
    "approve": "approve:approve",
    "check": "check:check",
    "crds": "crds:crds",
    "init": "init:init",
    "dataset": "dataset:dataset",
    "import": "importing:importing",
    "diff": "diff:diff",
    "report": "report:report",
    "view": "view:view",
    "export": "export:export",
    "verify": "verify:verify",
}
_BAD_INPUT, _ERROR = 2, 3


def _show_version(asked: bool) -> None:
    if asked:
        print(f"evalops {__version__}")
        raise typer.Exit


def _overview(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Evaluate LLM applications and agents, and gate their release.

    Exit codes: 0 may be promoted, 1 blocked, 2 bad input, 3 error, 4 waiting for a person.
    """


def _application(arguments: list[str]) -> typer.Typer:
    application = typer.Typer(callback=_overview, no_args_is_help=True, add_completion=False)
    for name in arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS:
        module, _, attribute = COMMANDS[name].partition(":")
        command = getattr(import_module(f"evalops.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            application.add_typer(command, name=name)
        else:
            application.command(name)(command)
    return application


def invoke(arguments: list[str]) -> int:
    try:
        typer.main.get_command(_application(arguments)).main(arguments, prog_name="evalops")
    except SystemExit as ended:
        return ended.code if isinstance(ended.code, int) else _ERROR
    except (InputError, UnavailableError, OSError) as error:
        for line in str(error).splitlines():
            print(f"error: {printable(line)}", file=sys.stderr)
        return _BAD_INPUT if isinstance(error, InputError) else _ERROR
    except Exception:  # Python's own exit code, 1, would read as a blocked gate
        traceback.print_exc()
    return _ERROR


def _interrupt(*_: object) -> None:
    """As Ctrl-C does, which an event loop handles in its own way and a script's background job ignores."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        raise KeyboardInterrupt
    signal.raise_signal(signal.SIGINT)


def main() -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's idle threads would spin for nothing
    gc.set_threshold(20_000)  # cases make many short-lived objects and few cycles
    signal.signal(signal.SIGTERM, _interrupt)
    for stream in (sys.stdout, sys.stderr):  # a terminal's encoding may lack a case's characters
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    code = invoke(sys.argv[1:])
    gc.freeze()  # spares the collection of every module at exit
    sys.exit(code)
