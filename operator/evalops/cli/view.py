"""`evalops view`."""

import asyncio
import signal
import threading
import webbrowser
from contextlib import suppress
from typing import Annotated

import typer

from evalops.cli.options import DEFAULT_STORE, NamespaceOption, StoreOption
from evalops.cli.review import ReviewerOption, open_for_review
from evalops.reviews.desk import Clerk
from evalops.store.evidence import Evidence


def view(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Start at this run: its name or its UID.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1. By default, a free one.")] = 0,
    browser: Annotated[bool, typer.Option("--open/--no-open", help="Open the page in a browser.")] = True,
    reviewer: ReviewerOption = None,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = None,
) -> None:
    """Browse runs, trends and results, and review answers, in a local web page."""
    evidence, clerk = open_for_review(store, namespace, reviewer)
    route = f"/runs/{evidence.find_run(run)[1].run.uid}" if run else "/"
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(evidence, clerk, f"namespace {namespace}" if namespace else store, port, route, browser))


async def _serve(evidence: Evidence, clerk: Clerk, place: str, port: int, route: str, browser: bool) -> None:
    from evalops.viewer.server import serving

    stopped = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)  # a background job ignores SIGINT
    async with serving(evidence, clerk, place, port) as (origin, token):
        address = f"{origin}/#{route}?token={token}"
        warning = "The address holds a secret that opens this evidence, and reviews in your name."
        print(f"{address}\n{warning} Press Ctrl-C to stop.", flush=True)
        if browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        await stopped.wait()
