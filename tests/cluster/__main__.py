"""The Makefile's way into the harness."""

import argparse
import sys

from tests.cluster import lifecycle
from tests.cluster.machine import HarnessError, environment, locked, say


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.cluster")
    parser.add_argument("command", choices=["install", "up", "down", "path"])
    command = parser.parse_args().command
    if command == "path":
        print(environment()["PATH"])
    elif command == "install":
        lifecycle.install()
    elif command == "down":
        with locked("cluster"):
            lifecycle.down()
    else:
        with locked("cluster"):
            lifecycle.up()
        say("The cluster is ready. To use it: . .cluster/env")


try:
    main()
except HarnessError as error:
    sys.exit(str(error))
