"""Dispatches to a command, and turns failures into messages and exit codes."""

import gc
import io
import os
import signal
import sys
import traceback
from collections.abc import Callable
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from evalops import __version__
from evalops.errors import InputError, UnavailableError
from evalops.text import printable

# Each command is a function, or a Typer of subcommands, in the module of the same name. Only the one that is called is
# imported, so the overview has its own line for each.
COMMANDS = {
    "init": "Write a starter evaluation for a file of cases.",
    "import": "Convert another tool's tests.",
    "dataset": "Look at, compare, export and upload datasets.",
    "validate": "Check manifests and their data without running anything.",
    "run": "Run evaluations on this machine.",
    "apply": "Apply manifests to the cluster.",
    "wait": "Wait for a run on the cluster, and show its verdict.",
    "results": "Print a run's results.",
    "report": "Write a report of a run.",
    "diff": "Compare two runs.",
    "view": "Browse runs and review answers in a local web page.",
    "review": "Label a run's answers through a spreadsheet.",
    "approve": "Accept a GateResult's failing rules for a time.",
    "check": "Ask whether a candidate may be promoted.",
    "export": "Write a run's evidence binder.",
    "verify": "Check a binder, offline.",
    "crds": "Print the CustomResourceDefinitions.",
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


def _not_imported() -> NoReturn:
    raise AssertionError("a command was called that the arguments do not name")


def _application(arguments: list[str]) -> typer.Typer:
    application = typer.Typer(callback=_overview, no_args_is_help=True, add_completion=False)
    if (called := next((each for each in arguments if each in COMMANDS), None)) is None:
        for name, summary in COMMANDS.items():
            application.command(name, help=summary)(_not_imported)
        return application
    module = "importing" if called == "import" else called
    command = getattr(import_module(f"evalops.cli.{module}"), module)
    if isinstance(command, typer.Typer):
        application.add_typer(command, name=called)
    else:
        application.command(called)(command)
    return application


def invoke(arguments: list[str], once_imported: Callable[[], None] = lambda: None) -> int:
    try:
        command = typer.main.get_command(_application(arguments))
        once_imported()
        command.main(arguments, prog_name="evalops")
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


def _start_collecting() -> None:
    gc.freeze()
    gc.set_threshold(20_000)  # cases make many short-lived objects and few cycles
    gc.enable()


def main() -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's idle threads would spin for nothing
    gc.disable()  # modules are never garbage
    signal.signal(signal.SIGTERM, _interrupt)
    for stream in (sys.stdout, sys.stderr):  # a terminal's encoding may lack a case's characters
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    code = invoke(sys.argv[1:], _start_collecting)
    gc.freeze()  # spares the collection of every module at exit
    sys.exit(code)
