"""Each call in flight, runner's connection and shard's work list takes a file descriptor."""

import resource
from contextlib import suppress

OPEN_FILES = 10_240  # the most that macOS allows


def allow_many_open_files() -> None:
    """A shell may allow only 256, and containerd 2 gives a container 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < OPEN_FILES else OPEN_FILES, hard))
