"""The operator's process: watches, reconcilers, the gateway, metrics and probes."""

import asyncio
import logging
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing import forkserver
from typing import get_args

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pythonjsonlogger.json import JsonFormatter

from evalops import metrics
from evalops.api.evaluator import Evaluator
from evalops.api.gate import Gate
from evalops.api.provider import Provider
from evalops.api.run import FinalPhase
from evalops.controller.approvals import Approvals
from evalops.controller.context import Context
from evalops.controller.datasets import Datasets
from evalops.controller.definitions import Definitions
from evalops.controller.eval_tasks import EvalTasks
from evalops.controller.policies import Policies
from evalops.controller.promotion_lists import PromotionLists
from evalops.controller.queue import Queue, Reconciler
from evalops.controller.runs import Runs
from evalops.controller.settings import Settings
from evalops.controller.task_inputs import TasksFirstContext
from evalops.controller.watches import watch
from evalops.gateway.app import gateway
from evalops.kube.api import CONNECTIONS, Api, AsyncApi

GATEWAY_PORT, METRICS_PORT = 8080, 9090


def _reconcilers(context: Context) -> dict[str, Reconciler]:
    return {
        **{kind.__name__: Definitions(context, kind).reconcile for kind in (Provider, Evaluator, Gate)},
        "Dataset": Datasets(context).reconcile,
        "EvalPolicy": Policies(context).reconcile,
        "EvalRun": Runs(context).reconcile,
        "EvalTask": EvalTasks(context).reconcile,
        "Approval": Approvals(context).reconcile,
        "PromotionList": PromotionLists(context).reconcile,
    }


def _monitoring(context: Context, ready: asyncio.Event) -> web.Application:
    async def scrape(_: web.Request) -> web.Response:
        phases = Counter(sighting.phase for sighting in context.seen["EvalRun"].values())
        metrics.RUNS.clear()
        for phase in {"Pending", "Running", *get_args(FinalPhase), *phases}:
            metrics.RUNS.labels(phase).set(phases[phase])
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def is_alive(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def is_ready(_: web.Request) -> web.Response:
        return web.Response(text="ok") if ready.is_set() else web.Response(text="starting", status=503)

    app = web.Application()
    app.add_routes([web.get("/metrics", scrape), web.get("/healthz", is_alive), web.get("/readyz", is_ready)])
    return app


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
    context, ready = TasksFirstContext(settings, AsyncApi(Api.in_cluster())), asyncio.Event()
    forkserver.ensure_running()
    context.queues = {kind: Queue(kind, reconcile) for kind, reconcile in _reconcilers(context).items()}
    apps = {
        GATEWAY_PORT: gateway(context.api, context.store, context.runs, partial(context.wake_waiting, "Dataset")),
        METRICS_PORT: _monitoring(context, ready),
    }
    servers = {
        port: web.AppRunner(app, access_log=None, shutdown_timeout=2, auto_decompress=False)
        for port, app in apps.items()
    }
    for port, server in servers.items():
        await server.setup()
        await web.TCPSite(server, port=port).start()
    try:
        await watch(context, ready)
    finally:
        for server in servers.values():
            await server.cleanup()
