"""From a run's references to the objects as they are now. No I/O."""

from collections.abc import Callable
from typing import Any, TypeVar

from evalops.api.base import Resource, digest_of
from evalops.api.dataset import Dataset
from evalops.api.evaluator import Evaluator
from evalops.api.fields import name_of, refers_to
from evalops.api.gate import Gate
from evalops.api.plan import Inputs, PinnedDataset, PinnedEvaluator, PinnedGate, PinnedProvider
from evalops.api.provider import Provider
from evalops.api.run import EvalRunSpec
from evalops.errors import InputError

R = TypeVar("R", Dataset, Evaluator, Gate, Provider)

# Finds an object by its kind and name. It raises InputError for one that exists and is not valid.
Lookup = Callable[[type[Resource], str], Any]


class UnresolvedError(InputError):
    """A reference is not usable yet. A cluster waits for it until the start deadline; a laptop stops."""

    def __init__(self, reason: str, path: tuple[str | int, ...], message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.path = path


def digest_of_object(found: Dataset | Evaluator | Gate | Provider) -> str | None:
    if isinstance(found, Dataset):
        return found.status.digest
    if isinstance(found, Provider):
        return digest_of(found.spec.model_dump(mode="json", exclude_defaults=True))
    return found.spec.digest()


def resolve(spec: EvalRunSpec, lookup: Lookup) -> Inputs:
    datasets = [
        PinnedDataset(**_pin(found), stage=found.spec.stage, purpose=found.spec.purpose)
        for found in _find_all(lookup, Dataset, spec.datasets)
    ]
    evaluators = [
        PinnedEvaluator(**_pin(found), spec=found.spec) for found in _find_all(lookup, Evaluator, spec.evaluators)
    ]
    gates = [PinnedGate(**_pin(found), spec=found.spec) for found in _find_all(lookup, Gate, spec.gates)]
    callers: dict[str, tuple[str | int, ...]] = dict.fromkeys(spec.target.providers(), ("spec", "target"))
    for index, evaluator in enumerate(evaluators):
        callers = dict.fromkeys(evaluator.spec.providers(), ("spec", "evaluators", index)) | callers
    providers = [
        PinnedProvider(**_pin(found), spec=found.spec)
        for found in (_find(lookup, Provider, name, path) for name, path in sorted(callers.items()))
    ]
    return Inputs(datasets=datasets, evaluators=evaluators, gates=gates, providers=providers)


def _pin(found: R) -> dict[str, Any]:
    return {"name": found.name, "version": getattr(found.spec, "version", None), "digest": digest_of_object(found)}


def _find_all(lookup: Lookup, kind: type[R], references: list[str]) -> list[R]:
    return [_find(lookup, kind, reference, ("spec", kind.plural, n)) for n, reference in enumerate(references)]


def _find(lookup: Lookup, kind: type[R], reference: str, path: tuple[str | int, ...]) -> R:
    title = f"{kind.__name__} {name_of(reference)}"
    try:
        found: R | None = lookup(kind, name_of(reference))
    except InputError as error:
        raise UnresolvedError("ReferenceNotReady", path, f"{title} is not valid: {error}") from None
    if found is None:
        raise UnresolvedError("ReferenceMissing", path, f"{title} does not exist; add it, or correct the name")
    if isinstance(found, Dataset):
        # An older status would pin the cases of the spec that was just replaced.
        ready = found.status.condition("Ready")
        if found.status.observed_generation != found.metadata.generation or ready is None:
            raise UnresolvedError("ReferenceNotReady", path, f"{title} has not been read yet")
        if ready.status != "True":
            raise UnresolvedError("ReferenceNotReady", path, f"{title} is not ready: {ready.message}")
    pin = _pin(found)
    if not refers_to(reference, **pin):
        has = pin["digest"] if "@sha256:" in reference else f"version {pin['version'] or '(none)'}"
        message = f"{title} has {has}, which is not {reference}; apply that one, or change the reference"
        raise UnresolvedError("ReferenceMismatch", path, message)
    return found
