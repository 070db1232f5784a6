"""`python -m evalops.sandbox SOCKET_PATH`"""

import argparse
import os
import sys
from pathlib import Path

from evalops.sandbox.protocol import server_environment


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m evalops.sandbox",
        description="Run Python programs confined.",
        # Left to find the width, argparse loads shutil and three compression libraries, which slow every fork.
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=100),
    )
    parser.add_argument("socket", type=Path, help="the Unix socket to listen on")
    parser.add_argument("--scratch", type=Path, help="a folder for jobs' files (default: the socket's folder)")
    parser.add_argument("--jobs", type=int, help="jobs at once (default: one a core, as far as memory allows)")
    parser.add_argument("--parent", type=int, help="stop when this process is no longer the parent")
    parser.add_argument("--clean", action="store_true", help=argparse.SUPPRESS)  # has `server_environment()`
    options = parser.parse_args()
    if sys.platform != "linux":
        parser.error("the sandbox needs Linux")
    if options.jobs is not None and options.jobs < 1:
        parser.error("--jobs must be at least 1")

    # Jobs inherit this process's memory, so variables must be left behind, not merely unset.
    if not options.clean:
        command = [sys.executable, "-P", "-m", "evalops.sandbox", "--clean", *sys.argv[1:]]
        os.execve(sys.executable, command, server_environment())

    from evalops.sandbox.server import capacity, serve

    scratch = (options.scratch or options.socket.parent).resolve() / f"{options.socket.name}.jobs"
    try:
        serve(options.socket, scratch, options.jobs or capacity(), options.parent)
    except OSError as error:
        sys.exit(f"The sandbox cannot serve on {options.socket} with its files in {scratch}: {error}")
    os._exit(0)  # a CLI waits for this, and nothing is left to flush


main()
