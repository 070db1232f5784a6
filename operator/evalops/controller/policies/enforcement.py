"""Holds a finished Job to a namespace's rules, whoever built it. No I/O."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evalops.api.execution import PullSecret, Resources
from evalops.api.plan import PinnedProvider
from evalops.controller.pods.jobs import RUNNER
from evalops.controller.policies.image_globs import is_allowed
from evalops.controller.policies.rules import PolicyError, Rules, lowest
from evalops.kube.api import Body, quantity
from evalops.text import quote

_UNLIMITED_BY_DEFAULT = ("cpu", "memory", "ephemeral-storage")


@dataclass(frozen=True)
class Claims:
    """What cannot be told from the Job itself."""

    own_image: str  # the chart's, which needs no permission
    providers: Sequence[PinnedProvider] = ()
    resources: Sequence[Resources] = ()  # what the tenant asked for. All other amounts are defaults
    own_pull_secrets: Sequence[PullSecret] = ()  # the chart's


def with_limit_ranges(rules: Rules, limit_ranges: Sequence[Body]) -> Rules:
    limits = (limit for each in limit_ranges for limit in each["spec"]["limits"] if limit["type"] == "Container")
    maxima = [entry for limit in limits for entry in limit.get("max", {}).items()]
    return replace(rules, resources=lowest([*rules.resources.items(), *maxima]))


def constrained(job: Body, rules: Rules, claims: Claims) -> Body:
    """Raises PolicyError if the rules forbid it."""
    if rules.fault:
        raise PolicyError(rules.fault)
    job = copy.deepcopy(job)
    template = job["spec"]["template"]
    pod = template["spec"]
    containers = [*pod.get("initContainers", ()), *pod["containers"]]
    _check_images(pod, rules, claims)
    _check_secrets(pod, containers, rules, claims)
    _cap(containers, rules, claims)
    for key, value in rules.node_selector.items():
        if pod.setdefault("nodeSelector", {}).setdefault(key, value) != value:
            raise PolicyError(f"the EvalPolicy forces the nodeSelector {key}: {value}; remove the run's own")
    pod |= rules.pod | {"tolerations": [*pod.get("tolerations", ()), *(each.dump() for each in rules.tolerations)]}
    for metadata in (job["metadata"], template["metadata"]):
        metadata["labels"] = rules.labels | metadata["labels"]
    return job


def _found(tree: Any, *keys: str) -> Iterator[Any]:
    """At any depth, so that a new kind of container or volume cannot slip past."""
    if isinstance(tree, dict):
        for key, value in tree.items():
            if key in keys:
                yield value
            elif key not in ("nodeSelector", "resources"):  # their keys are the tenant's own words
                yield from _found(value, *keys)
    elif isinstance(tree, list):
        for item in tree:
            yield from _found(item, *keys)


def _check_images(pod: Body, rules: Rules, claims: Claims) -> None:
    for found in _found(pod, "image"):
        image = found["reference"] if isinstance(found, dict) else str(found)
        for policy, globs in rules.images.items():
            if image != claims.own_image and not is_allowed(image, globs):
                allowed = ", ".join(globs) or "none"
                raise PolicyError(f"image {quote(image)} is not allowed; EvalPolicy {policy} allows {allowed}")


def _check_secrets(pod: Body, containers: list[Body], rules: Rules, claims: Claims) -> None:
    own = {secret.name for secret in claims.own_pull_secrets}
    named = [secret["name"] for secret in pod.get("imagePullSecrets", ()) if secret["name"] not in own]
    named += [each.get("secretName") or each["name"] for each in _found(pod, "secret", "secretRef")]
    for container in containers:
        given = [
            credential.secret_key_ref.dump()
            for provider in claims.providers
            if (credential := provider.spec.credential) and credential.secret_key_ref
            if container["name"] == RUNNER or provider.spec.allow_containers
        ]
        named += [each["name"] for each in _found(container, "secretKeyRef") if each not in given]
    if refused := [name for name in named if name not in rules.secrets]:
        advice = "have it added to allow.secrets of the namespace's EvalPolicy"
        raise PolicyError(f"Secret {quote(refused[0])} is not allowed; {advice}")


def _cap(containers: list[Body], rules: Rules, claims: Claims) -> None:
    for name, ceiling in rules.resources.items():
        for asked in (
            each[name] for wanted in claims.resources for each in (wanted.requests, wanted.limits) if name in each
        ):
            if quantity(asked) > quantity(ceiling):
                source = "the namespace's EvalPolicy or LimitRange"
                raise PolicyError(f"resources: {name} is {asked}, and {source} allows a container {ceiling}; lower it")
        for container in containers:
            resources = container.setdefault("resources", {})
            # Copies, since containers may share their defaults.
            requests, limits = (dict(resources.get(kind, {})) for kind in ("requests", "limits"))
            if name in _UNLIMITED_BY_DEFAULT and name not in limits:
                limits[name] = ceiling
                requests.setdefault(name, "0")  # or Kubernetes would request the whole limit
            for amounts in (requests, limits):
                if name in amounts:
                    amounts[name] = min(amounts[name], ceiling, key=quantity)
            container["resources"] = resources | {"requests": requests, "limits": limits}
