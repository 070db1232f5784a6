"""`python -m evalops.sandbox SOCKET_PATH`"""

import argparse
import os
import sys
from pathlib import Path

from evalops.sandbox.protocol import server_command, server_environment


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m evalops.sandbox", description="Run Python programs confined.")
    parser.add_argument("socket", type=Path, help="the Unix socket to listen on")
    parser.add_argument("--scratch", type=Path, help="a folder for jobs' files (default: the socket's folder)")
    parser.add_argument("--jobs", type=int, help="jobs at once (default: one a core, as far as memory allows)")
    options = parser.parse_args()
    if sys.platform != "linux":
        parser.error("the sandbox needs Linux")
    if options.jobs is not None and options.jobs < 1:
        parser.error("--jobs must be at least 1")

    # Jobs inherit the server's memory, so variables must be left behind, not merely unset.
    command = server_command(options.socket, options.scratch or options.socket.parent, options.jobs)
    os.execve(sys.executable, command, server_environment())


main()
