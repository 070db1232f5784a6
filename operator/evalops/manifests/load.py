"""From documents to checked objects. Every problem is reported at once, each with its file and line."""

import difflib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from pydantic import ValidationError

from evalops.api import API_VERSION, GROUP
from evalops.api.base import Metadata, Resource
from evalops.api.evaluator import Evaluator
from evalops.api.kinds import KINDS
from evalops.api.problems import Problem, problems_in
from evalops.api.run import EvalRun, EvalRunSpec
from evalops.api.task import EvalTask
from evalops.errors import InputError
from evalops.evaluators.vet import vet_evaluator
from evalops.manifests.documents import Document, read_documents
from evalops.manifests.overrides import Override, apply_override
from evalops.yaml_text import surprises

R = TypeVar("R", bound=Resource, covariant=True)

MAX_PROBLEMS = 20
_OPERATORS_OWN = ("GateResult", "PromotionList")
_TEXT_FIELDS = {"system", "prompt", "rubric", "program", "source"}  # where `{file: PATH}` may stand
_MAIN_TEXT = {"script": "source", "code": "program"}
_METADATA = {"name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences"}
_SERVER_METADATA = {"uid", "generation", "resourceVersion", "creationTimestamp", "managedFields"}
_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


@dataclass(frozen=True)
class Loaded(Generic[R]):
    resource: R
    document: Document  # its body has the overrides, the inlined files and a generated name


class _TemplateDocument(Document):
    """An EvalTask's document, for problems that are placed as in an EvalRun."""

    def explain(self, problem: Problem) -> str:
        path = ("spec", "template", *problem.path) if problem.path[:1] == ("spec",) else problem.path
        return super().explain(Problem(path, problem.message))


def _as_run(task: EvalTask, document: Document) -> Loaded[Resource]:
    metadata = Metadata(name=task.name, namespace=task.metadata.namespace, labels=task.run_labels())
    run = EvalRun(metadata=metadata, spec=EvalRunSpec(**dict(task.spec.template.spec)))
    return Loaded(run, _TemplateDocument(document.path, document.body, document.node))


@dataclass(frozen=True)
class Manifests:
    objects: list[Loaded[Resource]]
    others: list[Document]  # of other API groups, ConfigMaps among them

    def of(self, kind: type[R]) -> list[Loaded[R]]:
        return cast("list[Loaded[R]]", [each for each in self.objects if type(each.resource) is kind])

    def with_tasks_as_runs(self) -> "Manifests":
        """Each EvalTask as one run of its template, under the task's name."""
        runs = {loaded.resource.name for loaded in self.of(EvalRun)}
        for task in self.of(EvalTask):
            if task.resource.name in runs:
                raise task.document.error(("metadata", "name"), "an EvalRun has this name too; rename one")
        objects = [
            _as_run(each.resource, each.document) if isinstance(each.resource, EvalTask) else each
            for each in self.objects
        ]
        return Manifests(objects, self.others)

    def config_map(self, name: str) -> Document | None:
        maps = (document for document in self.others if document.kind == "ConfigMap")
        return next((each for each in maps if (each.body.get("metadata") or {}).get("name") == name), None)


def load_manifests(paths: Sequence[Path], overrides: Sequence[Override] = ()) -> Manifests:
    objects: dict[tuple[str, str], Loaded[Resource]] = {}
    others, messages = [], []
    for document in read_documents(paths):
        if not _is_ours(document):
            others.append(document)
            continue
        try:
            resource = _read(document, overrides)
            first = objects.setdefault((resource.kind, resource.name), Loaded(resource, document)).document
            if first is not document:
                raise document.error(("metadata", "name"), f"it is also defined in {first.path}; keep one")
        except InputError as error:
            messages += str(error).splitlines()
    if messages:
        more = [f"and {len(messages) - MAX_PROBLEMS} more"] if len(messages) > MAX_PROBLEMS else []
        raise InputError("\n".join(messages[:MAX_PROBLEMS] + more))
    if not objects:
        raise InputError(f"no {GROUP} objects in {', '.join(map(str, paths))}; folders are not searched in depth")
    return Manifests(list(objects.values()), others)


def _is_ours(document: Document) -> bool:
    """A run with a mistyped apiVersion must be refused, not passed over."""
    group = document.body["apiVersion"].lower().rpartition("/")[0]
    if document.kind.lower() in ("evalrun", "evaltask") or "evalop" in document.body["apiVersion"].lower():
        return True
    return document.kind in KINDS and (not group or bool(difflib.get_close_matches(group, [GROUP], cutoff=0.8)))


def _read(document: Document, overrides: Sequence[Override]) -> Resource:
    body, kind = document.body, KINDS.get(document.kind)
    if body["apiVersion"] != API_VERSION:
        raise document.error(("apiVersion",), f"this must be {API_VERSION}")
    if kind is None or document.kind in _OPERATORS_OWN:
        raise document.error(("kind",), f"this must be one of {', '.join(k for k in KINDS if k not in _OPERATORS_OWN)}")
    body.pop("status", None)
    spec = body.get("spec")
    if document.kind == "EvalTask" and isinstance(spec, dict) and isinstance(template := spec.get("template"), dict):
        _inline_files(_TemplateDocument(document.path, body, document.node), template.get("spec"), ("spec",))
        for override in overrides:
            apply_override(template, override)
    elif document.kind != "Dataset":
        _inline_files(document, spec, ("spec",))
    for override in overrides if document.kind == "EvalRun" else ():
        apply_override(body, override)
    problems = _settle_metadata(body.get("metadata")) + [
        Problem(path, f"YAML does not read {text} as text; put it in quotes, or write true, false or a plain number")
        for path, text in surprises(document.node)
        if "value" in path or "inline" in path  # where any type would be taken without a word
    ]
    try:
        resource = _validate(kind, body)
        problems += vet_evaluator(resource.spec) if isinstance(resource, Evaluator) else []
    except ValidationError as error:
        problems += problems_in(error, kind)
    if problems:
        raise InputError("\n".join(" ".join(document.explain(problem).splitlines()) for problem in problems))
    return resource


def _validate(kind: type[Resource], body: dict[str, Any]) -> Resource:
    """The API server drops a field that is null, so that `gates:` with nothing after it means the default."""
    try:
        return kind.model_validate(body, by_name=False)
    except ValidationError as error:
        nulls = [found["loc"] for found in error.errors() if found["input"] is None and found["type"].endswith("_type")]
        if not [path for path in nulls if _drop(body, path)]:
            raise
    return kind.model_validate(body, by_name=False)


def _drop(tree: Any, path: tuple[str | int, ...]) -> bool:
    for step in path[:-1]:
        if tree is None:
            return False
        tree = tree[step]
    return isinstance(tree, dict) and tree.pop(path[-1], False) is None


def _settle_metadata(metadata: Any) -> list[Problem]:
    if not isinstance(metadata, dict):
        return []
    for field in _SERVER_METADATA:
        metadata.pop(field, None)
    if not metadata.get("name") and isinstance(prefix := metadata.pop("generateName", None), str):
        metadata["name"] = prefix[:58] + "".join(secrets.choice(_NAME_LETTERS) for _ in range(5))
    return [Problem(("metadata", field), "unknown field") for field in metadata if field not in _METADATA]


def _inline_files(document: Document, tree: Any, path: tuple[str, ...]) -> None:
    if not isinstance(tree, dict) or len(path) > 3:
        return
    for field, value in tree.items():
        if field in _MAIN_TEXT and isinstance(value, dict) and "file" in value:  # `script: {file: check.py}`
            value[_MAIN_TEXT[field]] = {"file": value.pop("file")}
        if field in _TEXT_FIELDS and isinstance(value, dict) and list(value) == ["file"]:
            file = document.beside(str(value["file"]))
            try:
                tree[field] = file.read_text(encoding="utf-8-sig")
            except (OSError, UnicodeError) as error:
                cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
                raise document.error((*path, field), f"cannot read {file}: {cause}") from None
        else:
            _inline_files(document, value, (*path, field))
