"""Runs the source of one job, inside its confined process."""

import errno
import json
import os
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evalops.sandbox.protocol import DISK_REASON, MAX_OPEN_FILES, MAX_REASON, MAX_VALUE, MEMORY_REASON, MIB, Code
from evalops.sandbox.seccomp import NO_PROCESSES

_FILENAME = "<source>"
_ENDED = Code.FINISHED, b"null"
_LIMITS = {
    errno.ENOMEM: MEMORY_REASON,
    errno.EFBIG: DISK_REASON,
    errno.EMFILE: f"had more than {MAX_OPEN_FILES} files open",
    NO_PROCESSES: "tried to start a process, which the sandbox does not allow",
}


class Record(dict[str, Any]):
    """A JSON object whose keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"no field {name!r}; the fields are: {', '.join(self) or '(none)'}")
        return self[name]


_decode = json.JSONDecoder(object_hook=Record).raw_decode


def run(request: bytes) -> tuple[Code, bytes]:
    source = ""
    try:
        source, *arguments = _decode(request.decode())[0]
        if arguments:
            return _call(_execute(source, "script"), arguments)
        # As `python program.py` would. Skipping a main block that holds the tests would pass every answer.
        _execute(source, "__main__")
    except BaseException as error:
        code, reason = _explain(error)
        return code, f"{reason[: MAX_REASON // 2]}{_place(error, source)}".encode(errors="backslashreplace")
    return _ENDED


def _execute(source: str, name: str) -> dict[str, Any]:
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source.removeprefix("\ufeff"), _FILENAME, "exec", dont_inherit=True, optimize=0), vars(module))
    return vars(module)


def _call(script: dict[str, Any], arguments: list[Any]) -> tuple[Code, bytes]:
    if not callable(script.get("evaluate")):
        return Code.FAILED, b"the script must define `def evaluate(case, result)`"
    value = script["evaluate"](*arguments)
    try:
        encoded = json.dumps(value, allow_nan=False, default=_plain).encode()
    except (TypeError, ValueError) as error:
        return Code.FAILED, f"`evaluate` must return a JSON value: {error!s:.{MAX_REASON}}".encode()
    if len(encoded) > MAX_VALUE:
        return Code.LIMIT, f"returned more than {MAX_VALUE // MIB} MiB".encode()
    return Code.FINISHED, encoded


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # numpy's numbers, booleans and arrays
        return value.tolist()
    raise TypeError(f"found a value of type {type(value).__name__}")


def _explain(error: BaseException) -> tuple[Code, str]:
    if isinstance(error, MemoryError):
        return Code.LIMIT, MEMORY_REASON
    if isinstance(error, OSError) and error.errno in _LIMITS:
        return Code.LIMIT, _LIMITS[error.errno]
    if isinstance(error, SystemExit):
        return Code.FAILED, f"exited before its end: SystemExit({error.code!r})"
    message = error.msg if isinstance(error, SyntaxError) else str(error)
    return Code.FAILED, f"{type(error).__name__}: {message}" if message else type(error).__name__


def _place(error: BaseException, source: str) -> str:
    """The innermost line of the job's own source."""
    line = error.lineno if isinstance(error, SyntaxError) and error.filename == _FILENAME else None
    trace = error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == _FILENAME:
            line = trace.tb_lineno
        trace = trace.tb_next
    if not line:
        return ""
    text = "".join(source.split("\n", line)[line - 1 : line]).strip()
    return f" (line {line}: {text[: MAX_REASON // 3]})"


def ignore_metadata_changes(scratch: Path) -> None:
    """Keeps `shutil.copy` working in the job's folder: seccomp sees no paths, so it denies these calls everywhere."""

    def lenient(change: Callable[..., None]) -> Callable[..., None]:
        def call(path: Any, *arguments: Any, **options: Any) -> None:
            if isinstance(path, int) or not Path(os.fsdecode(path)).resolve(strict=True).is_relative_to(scratch):
                change(path, *arguments, **options)

        return call

    os.chmod, os.utime = lenient(os.chmod), lenient(os.utime)
