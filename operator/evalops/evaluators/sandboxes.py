"""Where a process finds the sandbox: a child of its own on a laptop, a container for each image in a pod."""

import hashlib
from pathlib import Path
from weakref import WeakKeyDictionary

from evalops.api.fields import seconds
from evalops.api.plan import Plan
from evalops.errors import FatalRunError
from evalops.facilities import Facilities
from evalops.sandbox import client

SOCKETS = Path("/run/evalops/sandboxes")

_opened: WeakKeyDictionary[Facilities, dict[str | None, client.Sandbox]] = WeakKeyDictionary()


def sandbox_images(plan: Plan) -> list[str | None]:
    """A run's pods need one sandbox container for each. None stands for the runner's own image."""
    methods = (evaluator.spec.sandboxed for evaluator in plan.inputs.evaluators)
    return list(dict.fromkeys(method.image for method in methods if method))


def sandbox_socket(image: str | None) -> Path:
    """Each has a folder of its own, so that no image can be given another's. The folder's name is a DNS label."""
    return SOCKETS / f"sandbox-{hashlib.sha256(image.encode()).hexdigest()[:16] if image else 'default'}" / "socket"


async def open_sandbox(image: str | None, facilities: Facilities) -> client.Sandbox:
    opened, key = _opened.setdefault(facilities, {}), image if facilities.in_pod else None
    if key not in opened:
        try:
            if facilities.in_pod:
                # Its image may still be being pulled. Once it has been there, a far shorter absence is a fault.
                await client.connect(sandbox_socket(image), seconds(facilities.plan.spec.execution.start_deadline))
                opened[key] = await client.connect(sandbox_socket(image))
            else:
                opened[key] = await facilities.stack.enter_async_context(client.local())
        except client.SandboxError as error:
            raise FatalRunError("SandboxUnavailable", str(error)) from None
    return opened[key]
