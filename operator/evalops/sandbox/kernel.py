"""The few system calls that the standard library lacks."""

import ctypes
import os
import signal
import struct

_libc = ctypes.CDLL(None, use_errno=True)
_syscall, _prctl, _capget, _capset = _libc.syscall, _libc.prctl, _libc.capget, _libc.capset

_PR_SET_PDEATHSIG = 1
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_HEADER = struct.pack("Ii", 0x20080522, 0)
_CAP_DAC_READ_SEARCH = 1 << 2

for _function in (_syscall, _prctl):
    _function.argtypes = [ctypes.c_void_p] * 5  # whole registers, from ints and bytes alike


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(number: int, a: int | bytes = 0, b: int | bytes = 0, c: int | bytes = 0) -> int:
    return _checked(_syscall(number, a, b, c, 0))


def die_with(parent: int) -> None:
    _checked(_prctl(_PR_SET_PDEATHSIG, signal.SIGKILL.value, 0, 0, 0))
    if os.getppid() != parent:
        os._exit(1)


def drop_privileges() -> None:
    """For good, and for all children. Root may still read past file modes, for a Python in a user's home."""
    _checked(_prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    held = (ctypes.c_uint32 * 6)()
    _checked(_capget(_CAPABILITY_HEADER, held))
    kept = held[0] & _CAP_DAC_READ_SEARCH
    _checked(_capset(_CAPABILITY_HEADER, (ctypes.c_uint32 * 6)(kept, kept)))
