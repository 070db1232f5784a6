"""The viewer's server. It listens on loopback, and answers only its own page."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from evalops.errors import InputError, UnavailableError
from evalops.reports.document import document
from evalops.reviews.desk import Clerk
from evalops.store.evidence import Evidence
from evalops.viewer.index import Query, RunIndex
from evalops.viewer.library import Library
from evalops.viewer.queue import Given, Queue

LOOPBACK = "127.0.0.1"
TOKEN_HEADER = "X-Evalops-Token"
_MAX_BODY = 128 << 20  # a label with the longest reason for each answer of the largest review
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _reply(content: Any, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), status=status, content_type="application/json")


def _guard(port: int, token: str, policy: str) -> Middleware:
    """Covers every route. The token travels in a header: a cookie would also go to other ports of this machine."""
    hosts = {f"{name}{'' if port == 80 else f':{port}'}" for name in (LOOPBACK, "localhost")}

    async def answer(request: web.Request, handler: Handler) -> web.StreamResponse:
        host, given = request.headers.get("Host"), request.headers.get(TOKEN_HEADER, "")
        # Another site can point its own name at 127.0.0.1, but its pages then send that name.
        if host not in hosts or request.headers.get("Origin") not in (None, f"http://{host}"):
            return _reply({"message": "only the viewer's own page may ask"}, 403)
        if request.path != "/" and not (given.isascii() and secrets.compare_digest(given, token)):
            return _reply({"message": "open the whole address that `evalops view` printed"}, 401)
        try:
            return await handler(request)
        except web.HTTPException as error:
            return _reply({"message": error.reason}, error.status)
        except (InputError, msgspec.DecodeError) as error:
            return _reply({"message": str(error)}, 400)
        except UnavailableError as error:
            return _reply({"message": str(error)}, 503)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        response = await answer(request, handler)
        response.headers.update({**_HEADERS, "Content-Security-Policy": f"{policy}; frame-ancestors 'none'"})
        return response

    return guard


def _json_route(path: str, read: Callable[[web.Request], Any]) -> web.RouteDef:
    async def handle(request: web.Request) -> web.Response:
        return _reply(await asyncio.to_thread(read, request))

    return web.get(f"/api{path}", handle)


def _routes(library: Library, place: str) -> list[web.RouteDef]:
    def index(request: web.Request, refresh: bool = False) -> RunIndex:
        return library.index(request.match_info["uid"], request.query.get("baseline"), refresh)

    def runs(request: web.Request) -> dict[str, Any]:
        limit = msgspec.convert(request.query.get("limit", "200"), int, strict=False)
        return {"place": place, **library.runs(max(limit, 1))}

    def results(request: web.Request) -> dict[str, Any]:
        return index(request).page(msgspec.convert(dict(request.query), Query, strict=False))

    def queue(request: web.Request) -> Queue:
        return library.queue(request.match_info["uid"])

    async def submit(request: web.Request) -> web.Response:
        labels = msgspec.json.decode(await request.read(), type=list[Given])
        return _reply(await asyncio.to_thread(lambda: queue(request).submit(labels)))

    return [
        web.post("/api/runs/{uid}/review", submit),
        _json_route("/runs/{uid}/review", lambda request: queue(request).listing()),
        _json_route(
            "/runs/{uid}/review/{item:[0-9]{1,10}}",
            lambda request: queue(request).item(int(request.match_info["item"])),
        ),
        _json_route("/runs", runs),
        _json_route("/runs/{uid}", lambda request: index(request, refresh=True).overview()),
        _json_route("/runs/{uid}/results", results),
        _json_route(
            "/runs/{uid}/results/{row:[0-9]{1,10}}",
            lambda request: index(request).result(int(request.match_info["row"])),
        ),
    ]


@asynccontextmanager
async def serving(evidence: Evidence, clerk: Clerk, place: str, port: int) -> AsyncIterator[tuple[str, str]]:
    """Gives the origin and the token. `place` tells the user which store this is."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"port {port} cannot be used ({error.strerror}); leave --port out for a free one") from None
    port, token, page = listener.getsockname()[1], secrets.token_urlsafe(32), document("evalops", "viewer.js")

    async def front(_: web.Request) -> web.Response:
        return web.Response(body=page.content, content_type="text/html", charset="utf-8")

    application = web.Application(middlewares=[_guard(port, token, page.policy)], client_max_size=_MAX_BODY)
    application.add_routes([web.get("/", front), *_routes(Library(evidence, clerk), place)])
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield f"http://{LOOPBACK}:{port}", token
    finally:
        await runner.cleanup()
