"""What the commands that take a bare data file share."""

import re
import shutil
import unicodedata
from pathlib import Path
from typing import IO, Annotated, Any

import typer
import yaml
from pydantic import ValidationError

from evalops.api import API_VERSION
from evalops.api.dataset import DatasetSpec
from evalops.api.problems import problems_in
from evalops.errors import InputError
from evalops.text import quote

SpecSettings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="PATH=VALUE",
        help="How to read a data file, as in a Dataset: fields.input=question, columns=input,expected or sheet=Cases.",
    ),
]
NameOption = Annotated[str | None, typer.Option("--name", help="The Dataset's name. By default, the file's.")]


def spec_for(path: Path, settings: list[str] | None) -> DatasetSpec:
    body: dict[str, Any] = {}
    fields = {}
    for setting in settings or ():
        name, equals, value = setting.removeprefix("spec.").partition("=")
        if not equals:
            raise InputError(f"--set {quote(setting)}: write PATH=VALUE, such as fields.input=question")
        if name.startswith("fields."):
            fields[name.removeprefix("fields.")] = value
        elif name == "columns":
            body[name] = [column.strip() for column in value.strip("[]").split(",")]
        else:
            body[name] = {"true": True, "false": False}.get(value, value) if name == "quoting" else value
    try:
        return DatasetSpec.model_validate({"fields": fields, **body, "source": {"file": str(path)}}, by_name=False)
    except ValidationError as error:
        raise InputError("\n".join(f"--set {problem}" for problem in problems_in(error, DatasetSpec))) from None


def name_for(path: Path, given: str | None) -> str:
    letters = unicodedata.normalize("NFKD", given or path.name.partition(".")[0]).encode("ascii", "ignore").decode()
    name = re.sub("[^a-z0-9]+", "-", letters.lower())[:50].strip("-")
    if given is not None and name != given:
        raise InputError(f"--name {quote(given)}: use at most 50 lower-case letters, digits and single dashes")
    return name or "cases"


def manifest_text(kind: str, name: str, spec: dict[str, Any], comment: str) -> str:
    body = {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}
    return f"# {comment}\n" + yaml.safe_dump(body, allow_unicode=True, sort_keys=False, width=120)


def write_new(files: dict[Path, IO[bytes]]) -> None:
    """Never over a file that exists."""
    for path in files:
        if path.exists():
            raise InputError(f"{path} exists; remove it, or choose another --output folder or --name")
    for path, content in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                content.seek(0)
                shutil.copyfileobj(content, file)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
