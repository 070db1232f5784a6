"""From a run's references to the objects as they are now. No I/O."""

import re
import ssl
from collections.abc import Callable
from typing import Any, TypeVar

from evalops.api.base import Resource, digest_of
from evalops.api.dataset import Dataset, Source
from evalops.api.evaluator import Evaluator
from evalops.api.fields import name_of, refers_to
from evalops.api.gate import Gate
from evalops.api.plan import Inputs, PinnedDataset, PinnedEvaluator, PinnedGate, PinnedProvider
from evalops.api.provider import Provider
from evalops.api.run import EvalRunSpec
from evalops.datasets.orders import Order
from evalops.errors import InputError

R = TypeVar("R", Dataset, Evaluator, Gate, Provider)

# Finds an object by its kind and name. It raises InputError for one that exists and is not valid.
Lookup = Callable[[type[Resource], str], Any]
# The text under a ConfigMap's name and key, or None if there is none.
ReadConfigMap = Callable[[str, str], str | None]
Path = tuple[str | int, ...]

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]*-----END CERTIFICATE-----", re.ASCII)


class UnresolvedError(InputError):
    """A reference is not usable yet. A cluster waits for it until the start deadline; a laptop stops."""

    def __init__(self, reason: str, path: Path, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.path = path


def digest_of_object(found: Dataset | Evaluator | Gate | Provider) -> str | None:
    if isinstance(found, Dataset):
        return found.status.digest
    if isinstance(found, Provider):
        return digest_of(found.spec.model_dump(mode="json", exclude_defaults=True))
    return found.spec.digest()


def resolve(spec: EvalRunSpec, lookup: Lookup, read_config_map: ReadConfigMap | None = None) -> Inputs:
    card = {"stage", "description", "owner", "lineage", "classification", "allowed_use"}
    datasets = [
        PinnedDataset(
            **_pin(found),
            **found.spec.model_dump(include=card, by_alias=False),
            purpose=found.spec.purpose,
            traces=found.spec.source.traces,
        )
        for found in _find_all(lookup, Dataset, spec.datasets)
    ]
    evaluators = [
        PinnedEvaluator(**_pin(found), spec=found.spec) for found in _find_all(lookup, Evaluator, spec.evaluators)
    ]
    gates = [PinnedGate(**_pin(found), spec=found.spec) for found in _find_all(lookup, Gate, spec.gates)]
    callers: dict[str, Path] = dict.fromkeys(spec.target.providers(), ("spec", "target"))
    for index, evaluator in enumerate(evaluators):
        callers = dict.fromkeys(evaluator.spec.providers(), ("spec", "evaluators", index)) | callers
    providers = {name: _provider(name, lookup, read_config_map, path) for name, path in sorted(callers.items())}
    _check_uses(spec, evaluators, providers)
    return Inputs(datasets=datasets, evaluators=evaluators, gates=gates, providers=list(providers.values()))


def resolve_source(source: Source, lookup: Lookup, read_config_map: ReadConfigMap) -> Order:
    """Of a `url` or an `object`."""
    if source.object is None:
        return Order(source=source)
    path = ("spec", "source", "object", "provider")
    provider = _provider(source.object.provider, lookup, read_config_map, path)
    if provider.spec.protocol not in ("s3", "http"):
        message = f"Provider {provider.name} has the protocol {provider.spec.protocol}; an object needs s3 or http"
        raise UnresolvedError("ReferenceNotReady", path, message)
    return Order(source=source, provider=provider)


def _provider(name: str, lookup: Lookup, read_config_map: ReadConfigMap | None, path: Path) -> PinnedProvider:
    found = _find(lookup, Provider, name, path)
    return PinnedProvider(**_pin(found), spec=found.spec, ca=_authority(found, read_config_map, path))


def _authority(provider: Provider, read: ReadConfigMap | None, path: Path) -> str | None:
    """Only the certificates: a private key kept beside them must not end up in the evidence."""
    if provider.spec.tls is None:
        return None
    source = provider.spec.tls.ca.config_map_key_ref
    place = f"the key {source.key} of ConfigMap {source.name}, which Provider {provider.name} names in tls.ca,"
    if (text := read and read(source.name, source.key)) is None:
        raise UnresolvedError("ReferenceMissing", path, f"{place} does not exist; add it, or correct the name")
    certificates = "\n".join(_CERTIFICATE.findall(text))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=certificates)
    except (ssl.SSLError, ValueError):
        raise UnresolvedError("ReferenceNotReady", path, f"{place} holds no valid PEM certificate") from None
    return certificates


def _check_uses(spec: EvalRunSpec, evaluators: list[PinnedEvaluator], providers: dict[str, PinnedProvider]) -> None:
    target, path = spec.target, ("spec", "target", spec.target.kind)
    for index, name in enumerate(target.sidecar.providers if target.sidecar else ()):
        if not providers[name].spec.allow_containers:
            message = f"Provider {name} is not given to a candidate's own code; its owner can set allowContainers: true"
            raise UnresolvedError("ProviderNotAllowed", (*path, "providers", index), message)
    if target.service and providers[target.service.provider].spec.protocol == "s3":
        message = f"Provider {target.service.provider} is a bucket; a service needs the protocol http"
        raise UnresolvedError("ReferenceNotReady", (*path, "provider"), message)
    callers: list[tuple[Path, Any]] = [(path, target.model)]
    callers += [(("spec", "evaluators", n), getattr(each.spec, each.spec.kind)) for n, each in enumerate(evaluators)]
    for place, caller in callers:
        if hasattr(caller, "parameters") and (
            problem := providers[caller.provider].spec.chat_obstacle(caller.parameters)
        ):
            raise UnresolvedError("ReferenceNotReady", place, f"Provider {caller.provider} {problem}")


def _pin(found: R) -> dict[str, Any]:
    return {"name": found.name, "version": getattr(found.spec, "version", None), "digest": digest_of_object(found)}


def _find_all(lookup: Lookup, kind: type[R], references: list[str]) -> list[R]:
    return [_find(lookup, kind, reference, ("spec", kind.plural, n)) for n, reference in enumerate(references)]


def _find(lookup: Lookup, kind: type[R], reference: str, path: Path) -> R:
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
