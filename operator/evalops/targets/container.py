"""The candidate image, which runs in the same pod: a service on loopback."""

import asyncio
from functools import partial

from evalops.api.provider import Price, ProviderSpec
from evalops.api.targets import ContainerTarget
from evalops.facilities import Facilities
from evalops.providers.endpoint import Endpoint
from evalops.targets.service import Service
from evalops.targets.sidecar import LOOPBACK, dial, when_started


async def open_target(spec: ContainerTarget, facilities: Facilities) -> Service:
    prices: dict[str, Price] = {}
    for name in reversed(spec.providers):
        prices |= facilities.provider(name).spec.prices
    address = ProviderSpec(protocol="http", url=f"http://{LOOPBACK}:{spec.port}", prices=prices)
    connection = facilities.connect(Endpoint("the container", address, direct=True))
    asking = asyncio.Lock()

    async def await_ready() -> None:
        async with asking:
            if spec.ready_path:
                is_ready = partial(connection.is_ready, connection.url(spec.ready_path))
                waiting_for = f"the container gave no 2xx at :{spec.port}{spec.ready_path}"
                await when_started(is_ready, facilities.plan, waiting_for)
            else:
                waiting_for = f"the container did not listen on port {spec.port}"
                _, writer = await when_started(partial(dial, spec.port), facilities.plan, waiting_for)
                writer.close()

    await await_ready()
    connection.before_retry = await_ready  # the kubelet restarts one that crashed, but may take minutes to
    return Service(spec, connection, facilities)
