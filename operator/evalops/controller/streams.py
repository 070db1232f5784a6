"""Runs kopf's watches, and knows whether each is alive. kopf's own health check does not."""

import itertools
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import kopf

from evalops.kube.api import Body
from evalops.kube.names import MANAGED

Resource = tuple[str, str, str]
Handler = Callable[[Body, bool], None]  # an object, and whether it is gone
Login = Callable[..., kopf.ConnectionInfo | None]

_PERIODS_UNTIL_STALE = 3


@dataclass
class Streams:
    """The API server ends each watch after `period` seconds, so one that is alive is opened anew that often."""

    handlers: Mapping[Resource, Handler]
    namespaces: Sequence[str] = ()  # by default, all
    period: int = 60
    _opened: dict[str, tuple[float, int]] = field(default_factory=dict)  # when, and with what status, by path

    def stale(self) -> int:
        """Those that have yet to open count too."""
        since = time.monotonic() - _PERIODS_UNTIL_STALE * self.period
        fresh = sum(at > since for at, _ in self._opened.values())
        return len(self.handlers) * max(len(self.namespaces), 1) - fresh

    def refused(self) -> int:
        return sum(status == 403 for _, status in self._opened.values())

    async def run(self, login: Login = kopf.login_with_service_account) -> None:
        """Returns on SIGTERM, and raises if a watch fails for good."""
        os.environ.setdefault("POD_ID", "evalops")  # or kopf looks up a user name, which the pod's UID does not have
        registry = kopf.OperatorRegistry()

        def subscribe(resource: Resource, handle: Handler) -> None:
            async def on_event(event: Any, **_: Any) -> None:
                handle(event["object"], event["type"] == "DELETED")

            kopf.on.event(*resource, id=resource[2], registry=registry)(on_event)

        @kopf.on.login(registry=registry)
        async def connect(**arguments: Any) -> kopf.AiohttpSession | None:
            info = login(**arguments)
            return self._session(info) if info else None

        for resource, handle in self.handlers.items():
            subscribe(resource, handle)
        await kopf.operator(
            registry=registry,
            settings=self._settings(),
            clusterwide=not self.namespaces,
            namespaces=self.namespaces,
            standalone=True,
        )

    def _settings(self) -> kopf.OperatorSettings:
        settings = kopf.OperatorSettings()
        settings.posting.enabled = False
        settings.scanning.disabled = True  # it would need to watch every CRD and namespace
        settings.watching.server_timeout = self.period
        settings.watching.inactivity_timeout = self.period * 1.25  # then it goes on from the last version that it saw
        settings.watching.chunk_size = 100
        settings.watching.label_selectors["batch", "jobs"] = ",".join(map("=".join, MANAGED.items()))
        settings.networking.request_timeout = self.period
        if self.namespaces:  # a namespace takes its Role with it when it is deleted, and the others must go on
            settings.networking.error_backoffs = itertools.repeat(self.period / 4)
        return settings

    def _session(self, info: kopf.ConnectionInfo) -> kopf.AiohttpSession:
        async def note(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
            response = await send(request)
            is_open = response.status == 200 and "watch" in request.url.query
            if is_open or (response.status == 403 and "/namespaces/" in request.url.path):
                self._opened[request.url.path] = (time.monotonic(), response.status)
            return response

        connector = aiohttp.TCPConnector(limit=0, ssl=info.as_ssl_context())
        session = aiohttp.ClientSession(connector=connector, headers=info.as_http_headers(), middlewares=[note])
        return kopf.AiohttpSession(server=info.server, aiohttp_session=session)
