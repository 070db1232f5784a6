"""Files to rows. Each format's module is imported only when a file needs it."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, get_args

from evalops.api.dataset import DatasetSpec, Format
from evalops.datasets.readers.compression import unpacked
from evalops.datasets.readers.rows import NOT_TEXT, Reading, RowError, Rows, head_of
from evalops.errors import InputError

FORMATS: tuple[Format, ...] = get_args(Format)
_EXTENSIONS: dict[str, Format] = {name: name for name in FORMATS} | {"ndjson": "jsonl", "yml": "yaml", "xlsm": "xlsx"}
_MODULES = {"jsonl": "json", "tsv": "csv"}
_SIGNATURES: dict[bytes, Format] = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_LFS_POINTER = b"version https://git-lfs"
_OPTIONS = {"columns": ("csv", "tsv", "xlsx"), "sheet": ("xlsx",), "quoting": ("csv", "tsv")}


def format_of(name: str) -> Format | None:
    """By the extension, behind any `.gz` or `.zst`."""
    path = PurePath(name.lower())
    if path.suffix in (".gz", ".zst", ".gzip", ".zstd"):
        path = PurePath(path.stem)
    return _EXTENSIONS.get(path.suffix[1:])


def open_data(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def read_rows(spec: DatasetSpec, file: IO[bytes] | None, name: str, content_columns: frozenset[str]) -> Iterator[Rows]:
    """A ValueError, from the reader or from the caller's block, becomes an InputError that names the file."""
    try:
        if file is None:
            yield Rows(enumerate(spec.source.inline or (), 1), "row")
            return
        if not file.seekable():
            raise ValueError("this is a pipe, not a file; save it first")
        with unpacked(file) as plain:
            reading = Reading(plain, _format(spec, plain, name), spec, content_columns)
            for option, formats in _OPTIONS.items():
                if reading.format not in formats and getattr(spec, option) != DatasetSpec.model_fields[option].default:
                    raise ValueError(f"`{option}` is for {', '.join(formats)} files, not {reading.format}; remove it")
            read = importlib.import_module(f"{__name__}.{_MODULES.get(reading.format, reading.format)}_rows").read
            yield read(reading)
    except UnicodeError:
        raise InputError(f"{name}: {NOT_TEXT}") from None
    except ValueError as error:
        raise InputError(
            f"{name}, {error.place}: {error}" if isinstance(error, RowError) else f"{name}: {error}"
        ) from None


def _format(spec: DatasetSpec, file: IO[bytes], name: str) -> Format:
    head = head_of(file, 4096)
    if not head:
        raise ValueError("the file is empty")
    if head.startswith(_OLD_EXCEL):
        raise ValueError("this is an .xls workbook, or one with a password; save it as .xlsx with none")
    if head.startswith(_LFS_POINTER):
        raise ValueError("this is a Git LFS pointer, not the data; run `git lfs pull`")
    if found := _SIGNATURES.get(head[:4]) or spec.format or format_of(name):
        return found
    if head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] in (b"{", b"["):
        return "json"  # whose reader also takes JSON Lines
    raise ValueError(f"its format is not clear from its name; set the Dataset's `format` to {', '.join(FORMATS)}")
