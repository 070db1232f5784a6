"""The routes of metrics and probes."""

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, Gauge, generate_latest

from evalops.controller.streams import Streams


def monitoring(streams: Streams) -> web.Application:
    async def scrape(_: web.Request) -> web.Response:
        stale.set(streams.stale())
        refused.set(streams.refused())
        return web.Response(body=generate_latest(REGISTRY), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def probe(_: web.Request) -> web.Response:
        count = streams.stale()
        return web.Response(text=f"{count} watches are not open", status=503) if count else web.Response(text="ok")

    stale = Gauge("evalops_watches_stale", "Watches that have not been opened lately.")
    refused = Gauge("evalops_watches_refused", "Watches of a named namespace that RBAC refuses.")
    app = web.Application()
    app.add_routes([web.get("/metrics", scrape), web.get("/healthz", probe), web.get("/readyz", probe)])
    return app
