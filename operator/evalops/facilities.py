"""What targets and evaluators may use while a process runs cases."""

import os
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalops.api.plan import PinnedProvider, Plan
from evalops.api.provider import ProviderSpec
from evalops.api.wire import Share
from evalops.errors import FatalRunError
from evalops.providers.cache import ReplyCache
from evalops.providers.secrecy import Redactor
from evalops.store import Store

if TYPE_CHECKING:
    from evalops.providers.connection import Connection
    from evalops.providers.endpoint import Endpoint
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
        self._shares: dict[str, Share] = {}

    def provider(self, name: str) -> PinnedProvider:
        return next(pinned for pinned in self.plan.inputs.providers if pinned.name == name)

    @cached_property
    def redactor(self) -> Redactor:
        """For every credential of the run: a target may hold, and so may tell, one that we do not send it."""
        credentials = []
        for pinned in self.plan.inputs.providers:
            with suppress(FatalRunError):
                credentials.append(read_credential(pinned.name, pinned.spec, self.in_pod))
        return Redactor(filter(None, credentials))

    def connection(self, provider: str) -> "Connection":
        """One for each Provider, so that a target and a judge share its limits."""
        if provider not in self._connections:
            from evalops.providers.endpoint import Endpoint

            pinned, store = self.provider(provider), self.laptop.cache
            credential = read_credential(provider, pinned.spec, self.in_pod)
            cache = ReplyCache(store, provider, pinned.spec.headers) if store else None
            connection = self.connect(Endpoint(f"Provider {provider}", pinned.spec, credential, pinned.ca), cache)
            connection.throttle.share(self._shares.get(provider, Share()))
            self._connections[provider] = connection
        return self._connections[provider]

    def connect(self, endpoint: "Endpoint", cache: ReplyCache | None = None) -> "Connection":
        from evalops.providers.connection import Connection  # a recorded run never imports pycurl

        connection = Connection(endpoint, self.plan.spec.execution.retries, self.redactor, cache)
        self.stack.push_async_callback(connection.close)
        return connection

    def chat_model(self, provider: str, name: str, parameters: dict[str, Any]) -> "ChatModel":
        from evalops.providers.anthropic import AnthropicModel
        from evalops.providers.openai import ChatModel

        connection = self.connection(provider)
        if problem := connection.spec.chat_obstacle(parameters):
            raise FatalRunError("CannotStart", f"Provider {provider} {problem}")
        return (AnthropicModel if connection.spec.protocol == "anthropic" else ChatModel)(connection, name, parameters)

    def share(self, shares: dict[str, Share]) -> None:
        self._shares |= shares
        for provider, share in shares.items():
            if provider in self._connections:
                self._connections[provider].throttle.share(share)
