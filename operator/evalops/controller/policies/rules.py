"""What a namespace's EvalPolicies demand together. No I/O."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from evalops.api.execution import Execution, Quantity, Toleration
from evalops.api.fields import seconds
from evalops.api.policy import CostQuota, EvalPolicy, EvalPolicySpec
from evalops.controller.objects import parse
from evalops.errors import InputError
from evalops.kube.api import Body, quantity
from evalops.kube.names import MANAGED
from evalops.text import quote

_WORD = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_LABEL = re.compile(rf"([a-z0-9][-a-z0-9.]{{0,252}}/)?{_WORD}=({_WORD})?", re.ASCII)
_RESERVED = ("evalops.io/", "batch.kubernetes.io/", "job-name", "controller-uid", *MANAGED)


class PolicyError(InputError):
    """The namespace's rules can never let the run start."""


@dataclass(frozen=True)
class Rules:
    """With no arguments, those of a namespace that has no EvalPolicy."""

    fault: str | None = None  # why no pod may start
    runs: int | None = None
    pods: int | None = None
    costs: list[CostQuota] = field(default_factory=list)
    deadlines: dict[str, str] = field(default_factory=dict)  # by the field of Execution
    resources: dict[str, Quantity] = field(default_factory=dict)
    images: dict[str, list[str]] = field(default_factory=dict)  # by policy. An image must be in each
    secrets: frozenset[str] = frozenset()
    pod: dict[str, str] = field(default_factory=dict)
    node_selector: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    tolerations: list[Toleration] = field(default_factory=list)

    def granted(self, execution: Execution, shards: int) -> Execution:
        """Raises PolicyError if it can never fit. The API server fills in defaults, so a value equal to one is one."""
        pods = min(execution.parallelism or self.pods or shards, shards)
        if self.runs == 0:
            raise PolicyError("the EvalPolicy's quota.runs is 0, so no run can start; have it raised")
        if self.pods is not None and pods > self.pods:
            advice = "lower execution.parallelism, or have the quota raised"
            raise PolicyError(f"it needs {pods} pods at once, and the EvalPolicy's quota.pods is {self.pods}; {advice}")
        changes: dict[str, object] = {"parallelism": pods}
        for name, ceiling in self.deadlines.items():
            asked, described = getattr(execution, name), Execution.model_fields[name]
            if seconds(asked) > seconds(ceiling):
                if asked != described.default:
                    place = name.replace("_d", "D")
                    raise PolicyError(
                        f"execution.{place} is {asked}, and the EvalPolicy's max.{place} is {ceiling}; lower it"
                    )
                changes[name] = ceiling
        return execution.model_copy(update=changes)


def vetted(body: Body) -> EvalPolicySpec:
    """Raises InputError."""
    spec = parse(EvalPolicy, body).spec
    for name, amount in spec.max.resources.items():
        try:
            if quantity(amount) < 0:
                raise ValueError(amount)
        except ValueError:
            raise InputError(f"spec.max.resources: {name} is {quote(amount)}, not like 500m or 2Gi") from None
    for place, labels in (("labels", spec.pod.labels), ("nodeSelector", spec.pod.node_selector)):
        for key, value in labels.items():
            if not _LABEL.fullmatch(f"{key}={value}"):
                raise InputError(f"spec.pod.{place}: {quote(f'{key}: {value}')} is not a Kubernetes label")
    if reserved := [key for key in spec.pod.labels if key.startswith(_RESERVED)]:
        raise InputError(f"spec.pod.labels: remove {reserved[0]}, which evalops or Kubernetes sets")
    return spec


def rules_of(policies: Sequence[Body]) -> Rules:
    specs = {}
    for body in policies:
        name = body["metadata"]["name"]
        try:
            specs[name] = vetted(body)
        except InputError as error:
            return Rules(fault=f"EvalPolicy {name} is not valid: {error}")
    try:
        return _combined(specs)
    except InputError as error:
        return Rules(fault=str(error))


def lowest(amounts: Iterable[tuple[str, Quantity]]) -> dict[str, Quantity]:
    return dict(sorted(amounts, key=lambda entry: quantity(entry[1]), reverse=True))


def _combined(specs: dict[str, EvalPolicySpec]) -> Rules:
    every = specs.values()
    secrets = [frozenset(spec.allow.secrets) for spec in every if spec.allow.secrets is not None]
    deadlines = [(name, getattr(spec.max, name)) for spec in every for name in ("deadline", "start_deadline")]
    classes = {name: spec.pod.runtime_class_name for name, spec in specs.items()}
    return Rules(
        runs=min((spec.quota.runs for spec in every if spec.quota.runs is not None), default=None),
        pods=min((spec.quota.pods for spec in every if spec.quota.pods is not None), default=None),
        costs=[spec.quota.cost for spec in every if spec.quota.cost],
        deadlines=dict(sorted((each for each in deadlines if each[1]), key=lambda each: -seconds(each[1]))),
        resources=lowest(entry for spec in every for entry in spec.max.resources.items()),
        images={name: spec.allow.images for name, spec in specs.items() if spec.allow.images is not None},
        secrets=frozenset.intersection(*secrets) if secrets else frozenset(),
        pod=_agreed("pod", {name: {"runtimeClassName": value} for name, value in classes.items() if value}),
        node_selector=_agreed("pod.nodeSelector", {name: spec.pod.node_selector for name, spec in specs.items()}),
        labels=_agreed("pod.labels", {name: spec.pod.labels for name, spec in specs.items()}),
        tolerations=[toleration for spec in every for toleration in spec.pod.tolerations],
    )


def _agreed(place: str, forced: dict[str, dict[str, str]]) -> dict[str, str]:
    first: dict[str, tuple[str, str]] = {}
    for name, values in forced.items():
        for key, value in values.items():
            other, earlier = first.setdefault(key, (name, value))
            if earlier != value:
                raise InputError(f"EvalPolicies {other} and {name} force different values of {place}.{key}; change one")
    return {key: value for key, (_, value) in first.items()}
