"""The containers beside a runner: the candidate, and the sandboxes. None has the runner's token or UID. No I/O."""

from dataclasses import dataclass
from typing import Any

from evalops.api.execution import Resources
from evalops.api.plan import PinnedProvider, Plan
from evalops.api.provider import KeyRef
from evalops.api.targets import ContainerTarget, PythonTarget
from evalops.controller.settings import Settings
from evalops.errors import InputError
from evalops.evaluators.sandboxes import sandbox_images, sandbox_socket
from evalops.kube.api import Body, quantity
from evalops.kube.names import TARGET_CONTAINER
from evalops.sandbox.protocol import MAX_DISK, MAX_MEMORY
from evalops.targets.sidecar import python_command, sidecar_variables
from evalops.text import quote

TARGET_UID, SANDBOX_UID = 65533, 65531
RESTRICTED = {"allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}
_SCRATCH = "/scratch"


@dataclass(frozen=True)
class Sidecar:
    container: Body
    volumes: list[Body]
    shared: list[Body]  # the runner's mounts of these


def merged_resources(defaults: dict[str, dict[str, Any]], wanted: Resources, place: str = "execution") -> Body:
    """A default gives way where it would contradict what the run asks for."""
    requests, limits = dict(defaults.get("requests", {})), dict(defaults.get("limits", {}))
    for name, amount in (*wanted.requests.items(), *wanted.limits.items()):
        try:
            quantity(amount)
        except ValueError:
            raise InputError(f"spec.{place}.resources: {name} is {quote(amount)}, not like 500m or 2Gi") from None
    for name, amount in wanted.requests.items():
        if name in limits:
            limits[name] = max(limits[name], amount, key=quantity)
    for name, amount in wanted.limits.items():
        if name in requests:
            requests[name] = min(requests[name], amount, key=quantity)
    return {"requests": requests | wanted.requests, "limits": limits | wanted.limits}


def variable(name: str, value: str | KeyRef) -> Body:
    if isinstance(value, KeyRef):
        return {"name": name, "valueFrom": {"secretKeyRef": value.dump()}}
    return {"name": name, "value": _literal(value)}


def sidecars_of(plan: Plan, settings: Settings) -> list[Sidecar]:
    target = plan.spec.target.sidecar
    sandboxes = [_sandbox(image, settings) for image in sandbox_images(plan)]
    return [_target(target, plan, settings), *sandboxes] if target else sandboxes


def _literal(text: str) -> str:
    """The kubelet would put a variable's value for $(NAME), and $ for $$."""
    return text.replace("$", "$$")


def _native(name: str, image: str | None, uid: int, command: list[str]) -> Body:
    """It starts before the runner, is started again if it exits, and does not keep the pod from ending."""
    return {
        "name": name,
        "image": image,
        "restartPolicy": "Always",
        "securityContext": RESTRICTED | {"runAsUser": uid, "runAsGroup": uid},
        **({"command": [_literal(word) for word in command]} if command else {}),
    }


def _secret_of(provider: PinnedProvider) -> KeyRef:
    if provider.spec.credential and provider.spec.credential.secret_key_ref:
        return provider.spec.credential.secret_key_ref
    raise InputError(f"Provider {provider.name} has no credential for a cluster; set its credential.secretKeyRef")


def _target(spec: ContainerTarget | PythonTarget, plan: Plan, settings: Settings) -> Sidecar:
    command = spec.command if isinstance(spec, ContainerTarget) else python_command(spec.function)
    variables = {"HOME": "/tmp"} | sidecar_variables(spec, plan)  # its UID has no home in the image
    container = _native(TARGET_CONTAINER, spec.image, TARGET_UID, command) | {
        "env": [
            variable(name, _secret_of(value) if isinstance(value, PinnedProvider) else value)
            for name, value in variables.items()
        ],
        "resources": merged_resources(settings.target.resources, spec.resources, f"target.{plan.spec.target.kind}"),
        "volumeMounts": [{"name": "target-tmp", "mountPath": "/tmp"}],
    }
    return Sidecar(container, [{"name": "target-tmp", "emptyDir": {"sizeLimit": settings.target.tmp_size}}], [])


def _sandbox(image: str | None, settings: Settings) -> Sidecar:
    socket, jobs = sandbox_socket(image), settings.sandbox.jobs
    name, scratch = socket.parent.name, f"{socket.parent.name}-scratch"
    mount = {"name": name, "mountPath": str(socket.parent)}
    command = ["python", "-m", "evalops.sandbox", str(socket), "--scratch", _SCRATCH, "--jobs", str(jobs)]
    limits = {"cpu": str(jobs), "memory": f"{jobs * (MAX_MEMORY + 2 * MAX_DISK) >> 20}Mi"}
    container = _native(name, image or settings.runner.image, SANDBOX_UID, command) | {
        **({} if image else {"imagePullPolicy": settings.runner.image_pull_policy}),
        "resources": {"requests": settings.sandbox.requests, "limits": limits},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [mount, {"name": scratch, "mountPath": _SCRATCH}],
    }
    volumes = [
        {"name": name, "emptyDir": {"sizeLimit": "1Mi"}},
        {"name": scratch, "emptyDir": {"sizeLimit": f"{jobs * 2 * MAX_DISK >> 20}Mi"}},
    ]
    return Sidecar(container, volumes, [mount | {"readOnly": True}])
