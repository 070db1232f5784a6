"""`python -m evalops.runner.fetch`: the pod of a Dataset's Job. Its last line becomes the Dataset's status."""

import asyncio
import os
import signal
import sys
import tempfile
from pathlib import Path

import msgspec

from evalops.datasets.fetching import fetch
from evalops.datasets.orders import ORDER_VARIABLE, TICKET_VARIABLE, Order, Receipt, read_secrets
from evalops.datasets.uploads import MAX_PART_BYTES
from evalops.errors import InputError
from evalops.runner.__main__ import STOPPED
from evalops.runner.remote import open_link


async def _deliver(order: Order) -> None:
    with tempfile.TemporaryFile() as file:
        digest = await fetch(order, read_secrets(order.provider, os.environ, in_pod=True), file)
        size, offset, part = file.seek(0, os.SEEK_END), 0, b""
        async with open_link(os.environ["EVALOPS_GATEWAY"], Path(os.environ["EVALOPS_TOKEN"])) as link:
            path = f"/v1/fetch/uploads/{digest}?size={size}&offset="
            while not (reply := msgspec.json.decode(await link.read(f"{path}{offset}", part)))["stored"]:
                offset = file.seek(reply["received"])
                part = file.read(MAX_PART_BYTES)
            receipt = msgspec.json.encode(Receipt(digest=digest).dump())
            await link.read(f"/v1/fetch/receipts/{os.environ[TICKET_VARIABLE]}", receipt)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(STOPPED))
    try:
        asyncio.run(_deliver(Order.model_validate(msgspec.json.decode(os.environ[ORDER_VARIABLE]))))
    except InputError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
