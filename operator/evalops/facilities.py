"""What targets and evaluators may use while a process runs cases."""

import os
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalops.api.plan import Plan
from evalops.api.provider import ProviderSpec
from evalops.api.wire import Share
from evalops.errors import FatalRunError
from evalops.store import Store

if TYPE_CHECKING:
    from evalops.providers.connection import Connection
    from evalops.providers.openai import ChatModel


def credential_variable(provider: str) -> str:
    """Where a runner pod finds a Provider's credential."""
    return "EVALOPS_CREDENTIAL_" + provider.upper().replace("-", "_")


def read_credential(provider: str, spec: ProviderSpec, in_pod: bool) -> str | None:
    if spec.credential is None:
        return None
    variable = credential_variable(provider) if in_pod else spec.credential.env
    value = os.environ.get(variable, "").strip() if variable else ""
    if not value or not value.isprintable():
        if in_pod:
            advice = "set credential.secretKeyRef to a Secret's key that holds it, on one line"
        else:
            advice = f"set the variable {variable} to it" if variable else "name a variable in credential.env"
        raise FatalRunError("CredentialMissing", f"Provider {provider} has no usable credential here; {advice}")
    return value


@dataclass(frozen=True)
class Laptop:
    """What only a run outside a cluster has."""

    folder: Path = Path()  # the run's manifest is in it
    cache: Store | None = None  # where replies are kept, with --cache


class Facilities:
    """Whatever is entered on `stack` lasts until the process has run its cases."""

    def __init__(self, plan: Plan, stack: AsyncExitStack, in_pod: bool, laptop: Laptop | None = None) -> None:
        self.plan = plan
        self.laptop = laptop or Laptop()
        self.stack = stack
        self.in_pod = in_pod
        self._connections: dict[str, Connection] = {}

    def connection(self, provider: str) -> "Connection":
        """One for each Provider, so that a target and a judge share its limits."""
        if provider not in self._connections:
            from evalops.providers.connection import Connection  # a recorded run never imports aiohttp

            spec = next(pinned.spec for pinned in self.plan.inputs.providers if pinned.name == provider)
            credential = read_credential(provider, spec, self.in_pod)
            connection = Connection(provider, spec, credential, self.plan.spec.execution.retries)
            self.stack.push_async_callback(connection.close)
            self._connections[provider] = connection
        return self._connections[provider]

    def chat_model(self, provider: str, name: str, parameters: dict[str, Any]) -> "ChatModel":
        from evalops.providers.openai import ChatModel

        return ChatModel(self.connection(provider), name, parameters)

    def share(self, shares: dict[str, Share]) -> None:
        for provider, share in shares.items():
            if provider in self._connections:
                self._connections[provider].throttle.share(share)
