"""Which system calls a job may make: an allow-list, compiled to classic BPF."""

import contextlib
import ctypes
import errno
import fcntl
import mmap
import os
import signal
import socket
import struct

from evalops.sandbox.kernel import prepared
from evalops.sandbox.protocol import MAX_OPEN_FILES
from evalops.sandbox.syscalls import ARCHITECTURES, NUMBERS

# The one descriptor on which `sendmsg` works. Once it is closed, RLIMIT_NOFILE keeps the job from making it again.
HANDOVER_FD = MAX_OPEN_FILES
# Nothing else gives this error, so a failure can name its cause. Libraries that can do without a process carry on.
NO_PROCESSES = errno.EUSERS

_INSTRUCTION = struct.Struct("HBBI")
_LOAD, _AND, _JUMP, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x05, 0x15, 0x35, 0x06
_OWN_PID = 0x7EADBEEF  # replaced in each job
_THREAD = 0x100 | 0x400 | 0x10000  # CLONE_VM, CLONE_FILES, CLONE_THREAD
_O_TMPFILE = 0o20000000
_FIONREAD, _FIONBIO, _FIONCLEX, _FIOCLEX = 0x541B, 0x5421, 0x5450, 0x5451
_NOTIFICATION_RECEIVE, _NOTIFICATION_SEND = 0xC0502100, 0xC0182101
_SET_MODE_FILTER, _NEW_LISTENER, _CONTINUE = 1, 8, 1


def _op(code: int, operand: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return _INSTRUCTION.pack(code, if_true, if_false, operand)


def _error(number: int) -> bytes:
    return _op(_RETURN, 0x50000 | number)


_ALLOW, _ASK, _KILL = _op(_RETURN, 0x7FFF0000), _op(_RETURN, 0x7FC00000), _op(_RETURN, 0x80000000)
_DENY = _error(errno.EPERM)
_UNKNOWN = _error(errno.ENOSYS)  # libc then falls back on older calls, as from clone3 to clone


def _load(argument: int) -> bytes:
    """The low word, which is all that the kernel heeds of the arguments tested here."""
    return _op(_LOAD, 16 + 8 * argument)


def _when(argument: int, value: int, action: bytes, mask: int | None = None, *, equal: bool = True) -> bytes:
    test = _op(_IF_EQUAL, value, int(not equal), int(equal))
    return _load(argument) + (_op(_AND, mask) if mask else b"") + test + action


def _require(argument: int, value: int, mask: int | None = None) -> bytes:
    return _when(argument, value, _DENY, mask, equal=False)


def _one_of(argument: int, *values: int) -> bytes:
    *others, last = values
    tests = b"".join(_op(_IF_EQUAL, value, len(others) - index, 0) for index, value in enumerate(others))
    return _load(argument) + tests + _op(_IF_EQUAL, last, 0, 1) + _ALLOW


def _open(flags: int) -> bytes:
    # Landlock checks nothing for access mode 3, and before version 3 lets a reader truncate.
    return (
        _when(flags, 3, _DENY, os.O_ACCMODE)
        + _when(flags, os.O_TRUNC, _DENY, os.O_TRUNC | os.O_ACCMODE)
        + _when(flags, 0, _ALLOW, os.O_CREAT | _O_TMPFILE)
        + _ASK
    )


def _signal(number: int) -> bytes:
    # Only to itself, and no SIGKILL, so that one always means trouble outside the job.
    return _require(0, _OWN_PID) + _when(number, signal.SIGKILL, _DENY) + _ALLOW


_POLICY = {
    "read write readv writev pread64 pwrite64 lseek close dup dup2 dup3 pipe pipe2 flock fsync fdatasync": _ALLOW,
    "stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat": _ALLOW,
    "getdents64 getcwd chdir fchdir ftruncate unlink unlinkat rmdir rename renameat": _ALLOW,
    "brk munmap mremap mprotect madvise msync membarrier futex set_robust_list set_tid_address rseq": _ALLOW,
    "poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2": _ALLOW,
    "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack": _ALLOW,
    "alarm pause setitimer getitimer nanosleep clock_nanosleep restart_syscall sched_yield exit exit_group": _ALLOW,
    "clock_gettime clock_getres gettimeofday time times getrusage getrlimit getrandom uname sysinfo": _ALLOW,
    "getpid getppid gettid getuid geteuid getgid getegid getgroups getcpu sched_getaffinity wait4": _ALLOW,
    # asyncio wakes itself through a pair of streams. They are born connected and can reach nothing else.
    "socketpair": _require(0, socket.AF_UNIX) + _require(1, socket.SOCK_STREAM, 0xF) + _ALLOW,
    "sendto recvfrom getsockname getpeername getsockopt shutdown": _ALLOW,
    "sendmsg": _require(0, HANDOVER_FD) + _ALLOW,
    "socket connect bind execve truncate chmod fchmod fchmodat chown fchown fchownat utimensat": _DENY,
    "listxattr llistxattr flistxattr fallocate": _error(errno.EOPNOTSUPP),
    "close_range": _require(2, 0) + _ALLOW,  # a flag would give a thread descriptors of its own
    "fork vfork": _error(NO_PROCESSES),
    "clone": _when(0, _THREAD, _ASK, _THREAD) + _error(NO_PROCESSES),
    "kill": _signal(1),
    "tgkill": _signal(2),
    "prlimit64": _require(0, 0) + _ALLOW,
    "open": _open(1),
    "openat": _open(2),
    "creat link linkat symlink symlinkat": _ASK,
    # The supervisor must be able to measure and remove every folder.
    "mkdir": _require(1, 0o700, 0o700) + _ASK,
    "mkdirat": _require(2, 0o700, 0o700) + _ASK,
    "umask": _require(0, 0, 0o700) + _ALLOW,
    # Shared anonymous memory counts against no limit.
    "mmap": _when(3, mmap.MAP_SHARED | mmap.MAP_ANONYMOUS, _DENY, mmap.MAP_SHARED | mmap.MAP_ANONYMOUS) + _ALLOW,
    # Not F_SETOWN, which signals others, nor F_SETLEASE, which stalls their imports.
    "fcntl": _one_of(1, fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL)
    + _one_of(1, fcntl.F_SETFL, fcntl.F_GETLK, fcntl.F_SETLK, fcntl.F_SETLKW)
    + _DENY,
    "ioctl": _one_of(1, _FIONREAD, _FIONBIO, _FIONCLEX, _FIOCLEX) + _error(errno.ENOTTY),
}


def _search(ranges: list[tuple[int, bytes]]) -> bytes:
    """A binary search on the call's number, over (first number, rule) pairs."""
    if len(ranges) == 1:
        return ranges[0][1]
    middle = len(ranges) // 2
    low, high = _search(ranges[:middle]), _search(ranges[middle:])
    skip = len(low) // _INSTRUCTION.size
    if skip < 256:
        return _op(_IF_AT_LEAST, ranges[middle][0], skip, 0) + low + high
    return _op(_IF_AT_LEAST, ranges[middle][0], 0, 1) + _op(_JUMP, skip) + low + high


class Filter:
    """Compiled once, installed in each job."""

    def __init__(self) -> None:
        machine = os.uname().machine
        if machine not in ARCHITECTURES or struct.calcsize("P") != 8:
            raise OSError(f"only 64-bit Python on {' or '.join(ARCHITECTURES)} is supported, and this is {machine}")
        column, architecture = ARCHITECTURES[machine]
        self._numbers = {name: number for name, row in NUMBERS.items() if (number := row[column]) is not None}
        rules = {NUMBERS[name][column]: rule for names, rule in _POLICY.items() for name in names.split()}
        ranges: list[tuple[int, bytes]] = []
        for number in range(max(self._numbers.values()) + 2):
            rule = rules.get(number, _UNKNOWN)
            if not ranges or ranges[-1][1] != rule:
                ranges.append((number, rule))
        code = _op(_LOAD, 4) + _op(_IF_EQUAL, architecture, 1, 0) + _KILL + _op(_LOAD, 0) + _search(ranges)
        self._buffer = ctypes.create_string_buffer(code, len(code))
        self._words = memoryview(self._buffer).cast("B").cast("I")
        self._own_pids = [place for place, word in enumerate(self._words) if word == _OWN_PID]
        program = struct.pack("HP", len(code) // _INSTRUCTION.size, ctypes.addressof(self._buffer))
        self._install = prepared(self._numbers["seccomp"], _SET_MODE_FILTER, _NEW_LISTENER, program)

    def install(self) -> int:
        """Returns the descriptor on which the job asks leave to start a thread or make a file."""
        for place in self._own_pids:
            self._words[place] = os.getpid()
        return self._install()

    def receive(self, listener: int) -> tuple[int, bool] | None:
        """A waiting call's ticket, and whether it starts a thread. None if a signal has interrupted it."""
        notification = bytearray(80)
        try:
            fcntl.ioctl(listener, _NOTIFICATION_RECEIVE, notification)
        except FileNotFoundError:
            return None
        ticket, _, _, number = struct.unpack_from("QIIi", notification)
        return ticket, number == self._numbers["clone"]

    def grant(self, listener: int, ticket: int) -> None:
        with contextlib.suppress(FileNotFoundError):
            fcntl.ioctl(listener, _NOTIFICATION_SEND, struct.pack("QqiI", ticket, 0, 0, _CONTINUE))
