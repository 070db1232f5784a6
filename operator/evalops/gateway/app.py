"""All of the gateway's routes."""

from collections.abc import Callable

from aiohttp import web

from evalops.gateway.checks import CheckRoutes
from evalops.gateway.evidence import EvidenceRoutes
from evalops.gateway.identity import Identities
from evalops.gateway.limits import LIMITS, Limits, limit_strangers
from evalops.gateway.replies import explain_errors
from evalops.gateway.runs import LiveRuns
from evalops.gateway.shards import ShardRoutes
from evalops.gateway.uploads import UploadRoutes
from evalops.kube.api import AsyncApi
from evalops.store import Store


def gateway(
    api: AsyncApi, store: Store, runs: LiveRuns, uploaded: Callable[[str], None], limits: Limits
) -> web.Application:
    """`uploaded` is given the namespace of each file that arrives."""
    identities = Identities(api)
    app = web.Application(middlewares=[explain_errors, limit_strangers])
    app[LIMITS] = limits
    app.add_routes(ShardRoutes(identities, runs).routes())
    app.add_routes(EvidenceRoutes(identities, store).routes())
    app.add_routes(UploadRoutes(identities, store, uploaded).routes())
    app.add_routes(CheckRoutes(api, identities, store).routes())
    return app
