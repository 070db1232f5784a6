"""What a container or python target is given, and how a runner waits for it. Pod specs are built from this too."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from evalops.api.fields import seconds
from evalops.api.plan import PinnedProvider, Plan
from evalops.api.provider import KeyRef
from evalops.api.targets import Sidecar
from evalops.errors import FatalRunError
from evalops.facilities import credential_variable

T = TypeVar("T")

LOOPBACK = "127.0.0.1"
PYTHON_PORT = 47653


def python_command(function: str, python: str = "python", place: str = f"port:{PYTHON_PORT}") -> list[str]:
    """Serves the function in any image that has Python. It needs no file of ours, and writes none."""
    return [python, "-c", Path(__file__).with_name("python_host.py").read_text(), function, place]


def sidecar_variables(sidecar: Sidecar, plan: Plan) -> dict[str, str | KeyRef | PinnedProvider]:
    """Each value is text, a Secret's key, or the Provider whose credential it is. `env` has the last word."""
    pinned = {provider.name: provider for provider in plan.inputs.providers}
    variables: dict[str, str | KeyRef | PinnedProvider] = {}
    for provider in (pinned[name] for name in reversed(sidecar.providers)):  # the first of a protocol wins
        spec, own = provider.spec, credential_variable(provider.name)
        variables[own.replace("CREDENTIAL", "URL", 1)] = spec.url
        names = [own]
        if spec.protocol in ("openai", "anthropic"):
            vendor, base = spec.protocol.upper(), spec.url.rstrip("/")
            variables[f"{vendor}_BASE_URL"] = base.removesuffix("/v1") if spec.protocol == "anthropic" else base
            variables[f"{vendor}_API_KEY"] = "none"  # the SDKs want one, and it must not be another Provider's
            names.append(f"{vendor}_API_KEY")
        if spec.credential:
            variables |= dict.fromkeys(names, provider)
        if provider.ca:
            variables[own.replace("CREDENTIAL", "CA", 1)] = provider.ca
    return variables | {
        each.name: each.value_from.secret_key_ref if each.value_from else each.value for each in sidecar.env
    }


def secrets_to_redact(plan: Plan) -> dict[str, KeyRef]:
    """The Secrets in the target's `env`, by the variable that gives each to the runner, for redaction."""
    variables = plan.spec.target.sidecar.env if plan.spec.target.sidecar else []
    return {
        f"EVALOPS_SECRET_{n}": each.value_from.secret_key_ref for n, each in enumerate(variables) if each.value_from
    }


async def when_started(attempt: Callable[[], Awaitable[T | None]], plan: Plan, waiting_for: str) -> T:
    """The first that `attempt` gives."""
    deadline = plan.spec.execution.start_deadline
    try:
        async with asyncio.timeout(seconds(deadline)):
            while not (found := await attempt()):  # noqa: ASYNC110  (another process, which cannot signal us)
                await asyncio.sleep(0.05)
            return found
    except TimeoutError:
        message = f"{waiting_for} within startDeadline ({deadline}); see its log"
        raise FatalRunError("TargetNotReady", message) from None


async def dial(port: int, limit: int = 1 << 16) -> tuple[asyncio.StreamReader, asyncio.StreamWriter] | None:
    try:
        return await asyncio.open_connection(LOOPBACK, port, limit=limit)
    except OSError:
        return None
