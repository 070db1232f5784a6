"""Finds the objects in files and folders."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from evalops.api.problems import Problem
from evalops.errors import InputError
from evalops.yaml_text import documents, line_of

MAX_FILE_BYTES = 16 << 20
STANDARD_INPUT = Path("-")
_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Document:
    path: Path
    body: dict[str, Any]
    node: yaml.Node

    @property
    def kind(self) -> str:
        return str(self.body.get("kind"))

    def explain(self, problem: Problem) -> str:
        metadata = self.body.get("metadata")
        name = metadata.get("name", "") if isinstance(metadata, dict) else ""
        return f"{self.path}:{line_of(self.node, problem.path)}: {f'{self.kind} {name}'.strip()}: {problem}"

    def error(self, path: tuple[str | int, ...], message: str) -> InputError:
        return InputError(self.explain(Problem(path, message)))

    def beside(self, name: str) -> Path:
        return self.path.parent / Path(name).expanduser()


def read_documents(paths: Sequence[Path]) -> list[Document]:
    """A folder gives its YAML and JSON files, apart from those that its manifests name as data."""
    named: dict[Path, Path] = {}
    for path in paths:
        files = [file for file in path.iterdir() if _is_candidate(file)] if path.is_dir() else [path]
        named |= {file.resolve(): file for file in sorted(files)}
    read: dict[Path, list[Document] | InputError] = {}
    data: set[Path] = set()
    # Small files first, so that a large data file is known for one before it would be parsed.
    for key in sorted(named, key=lambda file: file.stat().st_size if file.exists() else 0):
        if key not in data:
            try:
                read[key] = found = list(_documents_in(named[key]))
            except InputError as error:
                read[key] = error
            else:
                data |= {each.beside(name).resolve() for each in found for name in _files_named(each.body.get("spec"))}
    outcomes = [read[key] for key in named if key not in data]
    if errors := [str(outcome) for outcome in outcomes if isinstance(outcome, InputError)]:
        raise InputError("\n".join(errors))
    return [document for outcome in outcomes if isinstance(outcome, list) for document in outcome]


def _is_candidate(file: Path) -> bool:
    return file.suffix.lower() in _SUFFIXES and file.is_file() and not file.name.startswith((".", "kustomization."))


def _files_named(tree: Any) -> Iterator[str]:
    if isinstance(tree, dict):
        if isinstance(tree.get("file"), str):
            yield tree["file"]
        for value in tree.values():
            yield from _files_named(value)


def _documents_in(path: Path) -> Iterator[Document]:
    try:
        with sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path}: a manifest is limited to {MAX_FILE_BYTES >> 20} MiB; keep cases in a `file` source")
    for body, node in documents(content, str(path)):
        if body is not None:
            yield from _objects_in(path, body, node)


def _objects_in(path: Path, body: Any, node: yaml.Node) -> Iterator[Document]:
    if not (isinstance(body, dict) and isinstance(body.get("apiVersion"), str) and isinstance(body.get("kind"), str)):
        raise InputError(
            f"{path}:{line_of(node, ())}: this is not a manifest, since it lacks apiVersion or kind; "
            "add them, or, if it is data, name it in a Dataset's source.file or move it out of the folder"
        )
    if body["kind"] == "List" and isinstance(body.get("items"), list):
        items = next(value for key, value in node.value if key.value == "items")
        for item, item_node in zip(body["items"], items.value, strict=True):
            yield from _objects_in(path, item, item_node)
    else:
        yield Document(path, body, node)
