"""A runner pod's process."""

import gc
import os
import signal
import sys

STOPPED = 128 + signal.SIGTERM  # the Job does not count this exit against the run's retries
DELIVERY_SECONDS = 20  # within the pod's grace period


async def _run() -> int:
    import asyncio
    from pathlib import Path

    from evalops.errors import InputError
    from evalops.runner.remote import run_in_pod

    gc.freeze()
    gc.enable()
    shard = int(os.environ["JOB_COMPLETION_INDEX"])
    running = asyncio.create_task(run_in_pod(os.environ["EVALOPS_GATEWAY"], Path(os.environ["EVALOPS_TOKEN"]), shard))
    loop = asyncio.get_running_loop()

    def stop() -> None:
        if not running.cancelling():
            running.cancel()  # the shard delivers what is finished as it unwinds
            loop.call_later(DELIVERY_SECONDS, os._exit, STOPPED)

    loop.add_signal_handler(signal.SIGTERM, stop)
    try:
        await running
    except asyncio.CancelledError:
        return STOPPED
    except InputError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def main() -> None:
    # Before the imports, which take a while: process 1 ignores a signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(STOPPED))
    gc.disable()  # until the modules are loaded, which are never garbage
    import uvloop

    sys.exit(uvloop.run(_run()))


if __name__ == "__main__":
    main()
