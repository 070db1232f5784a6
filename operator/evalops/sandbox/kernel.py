"""The few system calls that the standard library lacks."""

import ctypes
import os
import signal
import struct
from collections.abc import Callable

_libc = ctypes.CDLL(None, use_errno=True)
_syscall, _prctl, _capget, _capset = _libc.syscall, _libc.prctl, _libc.capget, _libc.capset

_PR_SET_PDEATHSIG = 1
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_HEADER = struct.pack("Ii", 0x20080522, 0)
_CAP_DAC_READ_SEARCH = 1 << 2


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _registers(*values: int | bytes) -> tuple[ctypes.c_long | bytes, ...]:
    """Five whole ones, since the calls take any number of arguments."""
    return tuple(value if isinstance(value, bytes) else ctypes.c_long(value) for value in (*values, 0, 0, 0, 0)[:5])


def prepared(number: int, *arguments: int | bytes) -> Callable[[], int]:
    """A system call with its arguments converted beforehand, for jobs to make."""
    registers = _registers(number, *arguments)
    return lambda: _checked(_syscall(*registers))


def syscall(number: int, *arguments: int | bytes) -> int:
    return prepared(number, *arguments)()


_KILLED_WITH_PARENT = _registers(_PR_SET_PDEATHSIG, signal.SIGKILL)


def die_with(parent: int) -> None:
    _checked(_prctl(*_KILLED_WITH_PARENT))
    if os.getppid() != parent:
        os._exit(1)


def drop_privileges() -> None:
    """For good, and for all children. Root may still read past file modes, for a Python in a user's home."""
    _checked(_prctl(*_registers(_PR_SET_NO_NEW_PRIVS, 1)))
    held = (ctypes.c_uint32 * 6)()
    _checked(_capget(_CAPABILITY_HEADER, held))
    kept = held[0] & _CAP_DAC_READ_SEARCH
    _checked(_capset(_CAPABILITY_HEADER, (ctypes.c_uint32 * 6)(kept, kept)))
