"""Which files a job may open. Every Landlock version will do: seccomp denies what the early ones miss."""

import os
import site
import struct
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path

from evalops.sandbox.kernel import prepared, syscall

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_ASK_VERSION = _PATH_BENEATH = 1

_WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_DIR, _REMOVE_FILE = (1 << bit for bit in range(1, 6))
_MAKE_DIR, _MAKE_FILE, _MAKE_SYMLINK, _REFER, _TRUNCATE = (1 << bit for bit in (7, 8, 12, 13, 14))
_READ = _READ_FILE | _READ_DIR
_OWN = _READ | _WRITE_FILE | _REMOVE_DIR | _REMOVE_FILE | _MAKE_DIR | _MAKE_FILE | _MAKE_SYMLINK | _REFER | _TRUNCATE

_SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"),
    *("/usr/share/zoneinfo", "/etc/mime.types", "/dev/urandom", "/proc/cpuinfo", "/sys/devices/system/cpu"),
)


def readable_paths() -> list[Path]:
    """Not all of sys.path or sys.prefix: either can be the user's project, with its store and its `.env`."""
    python = [sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", f"{sys.base_exec_prefix}/{sys.platlibdir}"]
    packages = [folder for folder in site.getsitepackages() if folder.endswith("-packages")]
    if site.ENABLE_USER_SITE:
        packages.append(site.getusersitepackages())
    return [path for path in map(Path, (*python, *packages, *_SYSTEM)) if os.access(path, os.F_OK)]


def restriction(readable: list[Path], scratch: Path) -> Callable[[], int]:
    """The call by which a job confines itself."""
    version = syscall(_CREATE_RULESET, 0, 0, _ASK_VERSION)
    known = (1 << {1: 13, 2: 14}.get(version, 15)) - 1
    rules = syscall(_CREATE_RULESET, struct.pack("Q", known), 8)
    grants = {path: _READ if path.is_dir() else _READ_FILE for path in readable}
    grants |= {Path(os.devnull): _READ_FILE | _WRITE_FILE, scratch: _OWN}
    for path, access in grants.items():
        handle = os.open(path, os.O_PATH)
        syscall(_ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", access & known, handle))
        os.close(handle)
    return prepared(_RESTRICT_SELF, rules)
