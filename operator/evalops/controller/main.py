"""The operator's process: watches, reconcilers, the gateway, metrics and probes."""

import asyncio
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing import forkserver

from aiohttp import web
from prometheus_client import REGISTRY
from pythonjsonlogger.json import JsonFormatter

from evalops import metrics
from evalops.api.evaluator import Evaluator
from evalops.api.gate import Gate
from evalops.api.provider import Provider
from evalops.controller.approvals import Approvals
from evalops.controller.context import Context
from evalops.controller.datasets.reconciler import Datasets
from evalops.controller.definitions import Definitions
from evalops.controller.monitoring.census import Census
from evalops.controller.monitoring.routes import monitoring
from evalops.controller.policies.reconciler import Policies
from evalops.controller.promotion_lists import PromotionLists
from evalops.controller.queue import Queue, Reconciler
from evalops.controller.reviews import Reviews
from evalops.controller.runs.reconciler import Runs
from evalops.controller.settings import Settings
from evalops.controller.tasks.inputs import TasksFirstContext
from evalops.controller.tasks.reconciler import EvalTasks
from evalops.controller.traces import receive_traces
from evalops.controller.watches import watches
from evalops.gateway.app import gateway
from evalops.gateway.limits import Limits
from evalops.gateway.tls import Certificate
from evalops.kube.api import CONNECTIONS, Api, AsyncApi
from evalops.open_files import allow_many_open_files

GATEWAY_PORT, METRICS_PORT = 8080, 9090


def _reconcilers(context: Context) -> dict[str, Reconciler]:
    return {
        **{kind.__name__: Definitions(context, kind).reconcile for kind in (Provider, Evaluator, Gate)},
        "Dataset": Datasets(context).reconcile,
        "EvalPolicy": Policies(context).reconcile,
        "EvalRun": Runs(context).reconcile,
        "EvalTask": EvalTasks(context).reconcile,
        "Approval": Approvals(context).reconcile,
        "Review": Reviews(context).reconcile,
        "PromotionList": PromotionLists(context).reconcile,
    }


def _log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp=True))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("evalops").setLevel(level.upper())
    logging.captureWarnings(True)


async def serve() -> None:
    settings = Settings.read()
    _log_as_json(settings.log_level)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # workers are forked, and threads do not survive that
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(CONNECTIONS + settings.workers.count + 16))
    allow_many_open_files()
    context = TasksFirstContext(settings, AsyncApi(Api.in_cluster()))
    forkserver.ensure_running()
    context.queues = {kind: Queue(kind, reconcile) for kind, reconcile in _reconcilers(context).items()}
    streams = watches(context)
    metrics.start_at_zero(list(context.queues))
    REGISTRY.register(Census(context.seen))
    limits = Limits(settings.gateway.requests_per_second, settings.gateway.strangers_per_second)
    certificate = Certificate(folder) if (folder := settings.gateway.tls_folder) else None
    apps = {
        GATEWAY_PORT: gateway(
            context.api, context.store, context.runs, partial(context.wake_waiting, "Dataset"), limits
        ),
        METRICS_PORT: monitoring(streams),
    }
    receive_traces(apps[GATEWAY_PORT], context)
    servers = {
        port: web.AppRunner(app, access_log=None, shutdown_timeout=2, auto_decompress=False)
        for port, app in apps.items()
    }
    for port, server in servers.items():
        await server.setup()
        tls = certificate.context if certificate and port == GATEWAY_PORT else None
        await web.TCPSite(server, port=port, ssl_context=tls).start()
    renewing = asyncio.create_task(certificate.keep_current()) if certificate else None
    try:
        await streams.run()
    finally:
        if renewing:
            renewing.cancel()
        for server in servers.values():
            await server.cleanup()
