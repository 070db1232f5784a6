"""Lets a worker look up objects as the API server holds them now. It asks for each that it turns out to need."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Concatenate, ParamSpec, TypeVar

from evalops.api.kinds import KINDS
from evalops.controller.context import Context
from evalops.controller.datasets.sources import is_outdated
from evalops.controller.queue import Key
from evalops.controller.workers.chores import Informed, Known, Wanted
from evalops.kube.api import CONFIG_MAPS, Body

P = ParamSpec("P")
T = TypeVar("T")


async def call_with_references(
    context: Context,
    namespace: str,
    expected: Iterable[tuple[str, str]],
    chore: Callable[Concatenate[Known, P], T],
    *arguments: P.args,
    **_: P.kwargs,
) -> T:
    """`expected` has the kinds and names to read beforehand, which saves the worker a turn for each."""
    bodies: dict[tuple[str, str], Body | None] = {}
    wanted = list(expected)
    while True:
        found = await asyncio.gather(*(_read(context, kind, Key(namespace, name)) for kind, name in wanted))
        bodies.update(zip(wanted, found, strict=True))
        outcome: T | Wanted = await context.workers.call(namespace, Informed(chore), bodies, *arguments)
        if not isinstance(outcome, Wanted):
            return outcome
        wanted = [(outcome.kind, outcome.name)]


async def _read(context: Context, kind: str, key: Key) -> Body | None:
    if kind == "ConfigMap":
        return await context.api.get(CONFIG_MAPS, *key)
    body = await context.fetch(KINDS[kind], key)
    if body and kind == "Dataset" and await is_outdated(context, body):
        context.wake(kind, key)
        return body | {"status": {}}
    return body
