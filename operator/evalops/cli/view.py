"""`evalops view`."""

import asyncio
import signal
import threading
import webbrowser
from contextlib import suppress
from typing import Annotated

import typer

from evalops.cli.options import DEFAULT_STORE, NamespaceOption, StoreOption, open_evidence
from evalops.store.evidence import Evidence


def view(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Start at this run: its name or its UID.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1. By default, a free one.")] = 0,
    browser: Annotated[bool, typer.Option("--open/--no-open", help="Open the page in a browser.")] = True,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = None,
) -> None:
    """Browse runs, trends and results in a local web page."""
    evidence = open_evidence(store, namespace)
    route = f"/runs/{evidence.find_run(run)[1].run.uid}" if run else "/"
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(evidence, f"namespace {namespace}" if namespace else store, port, route, browser))


async def _serve(evidence: Evidence, place: str, port: int, route: str, browser: bool) -> None:
    from evalops.viewer.server import serving

    stopped = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)  # a background job ignores SIGINT
    async with serving(evidence, place, port) as (origin, token):
        address = f"{origin}/#{route}?token={token}"
        print(f"{address}\nThe address holds a secret that opens this evidence. Press Ctrl-C to stop.", flush=True)
        if browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        await stopped.wait()
