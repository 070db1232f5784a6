"""A worker takes one job at a time, forks a confined process for it and supervises that.

Each job inherits the worker's memory, so no job's data may enter it: the job reads its own request, and its report is
sent straight from a mapping of its own. A worker that has read a job's output or file names is not used again.

After a fork, each page that either process writes to is copied, and Python writes to every object that it uses. That is
most of what a job costs, so the usual path keeps to plain calls on values that were made beforehand.
"""

import mmap
import os
import resource
import select
import signal
import socket
import struct
import time
from math import ceil
from pathlib import Path
from resource import RLIMIT_CPU, setrlimit
from typing import NoReturn

from evalops.sandbox import job, kernel, landlock, protocol, seccomp, usage
from evalops.sandbox.protocol import MAX_OUTPUT, MAX_THREADS, MIB, REPLY, REQUEST, Code

_TICK = 0.02
_BEGUN = 255  # in the report until its code replaces it. A death before that is no fault of the job
_TRANSFER_TIME = struct.pack("ll", protocol.TRANSFER_SECONDS, 0)
_DESCRIPTOR = struct.Struct("i")
_REPORTED = (Code.FINISHED, Code.FAILED, Code.LIMIT)
_RLIMITS = {
    resource.RLIMIT_DATA: protocol.MAX_MEMORY,  # not RLIMIT_AS: libraries map far more than they use
    resource.RLIMIT_STACK: 64 * MIB,
    resource.RLIMIT_FSIZE: protocol.MAX_DISK,
    resource.RLIMIT_NOFILE: protocol.MAX_OPEN_FILES,
    resource.RLIMIT_SIGPENDING: 64,  # counted per user, so shared with other jobs
    resource.RLIMIT_CORE: 1,  # unlike 0, this also stops dumps that are piped to a program
}
_REFUSAL = "this machine cannot confine code, so none is run. It takes Linux 5.13 or later with Landlock and seccomp on"

Ending = tuple[Code, str]


def _within_hard_limit(kind: int, value: int) -> tuple[int, int]:
    hard = resource.getrlimit(kind)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    return value, value


def _timed_out(timeout: float) -> Ending:
    return Code.TIMED_OUT, f"used more than {timeout:g}s of CPU time"


def _reply(client: socket.socket, code: Code, reason: str) -> None:
    body = reason.encode()
    client.sendall(REPLY.pack(code, len(body)) + body)


class Worker:
    def __init__(self, scratch: Path, readable: list[Path], calls: seccomp.Filter | OSError) -> None:
        self.scratch = scratch
        self.spent = False
        self.made_files = False
        self.refusal = ""
        self.pid = os.getpid()
        self.most_cpu = _within_hard_limit(RLIMIT_CPU, protocol.MAX_TIMEOUT + 1)[0]
        self.rlimits = [(kind, _within_hard_limit(kind, value)) for kind, value in _RLIMITS.items()]
        try:
            if isinstance(calls, OSError):
                raise calls
            self.calls = calls
            self.restrict = landlock.restriction(readable, scratch)
            kernel.drop_privileges()
        except OSError as error:
            self.refusal = f"{_REFUSAL} ({error})"
        # Before it runs, each job sends the worker its seccomp listener, or the reason that it has none.
        self.handovers, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        self.handover = socket.socket(fileno=os.dup2(theirs.fileno(), seccomp.HANDOVER_FD))
        theirs.close()
        os.chdir(scratch)
        os.environ.update(HOME=str(scratch), TMPDIR=str(scratch))
        job.ignore_metadata_changes(scratch)

    def serve(self, listener: socket.socket) -> None:
        while not self.spent:
            client = listener.accept()[0]
            try:
                for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
                    client.setsockopt(socket.SOL_SOCKET, option, _TRANSFER_TIME)
                header = client.recv(REQUEST.size, socket.MSG_WAITALL)
                if len(header) == REQUEST.size:
                    client.sendall(protocol.STARTED)
                    self._answer(client, *REQUEST.unpack(header))
            except (ConnectionError, BlockingIOError):
                pass
            finally:
                client.close()

    def _answer(self, client: socket.socket, timeout: float, size: int) -> None:
        if self.refusal:
            return _reply(client, Code.FAULT, self.refusal)
        if not (0 < timeout <= protocol.MAX_TIMEOUT and size <= protocol.MAX_REQUEST):
            return _reply(client, Code.FAULT, "the request is malformed")
        # The job reports through memory, so nothing that it writes to a descriptor can pass for a report.
        with mmap.mmap(-1, REPLY.size + protocol.MAX_VALUE) as report:
            if ending := self._run(client, timeout, size, report):
                return _reply(client, *ending)
            code, size = REPLY.unpack_from(report)
            if code not in _REPORTED or size > protocol.MAX_VALUE:
                return _reply(client, Code.FAILED, "exited before its end, with status 0")
            with memoryview(report) as whole, whole[: REPLY.size + size] as message:
                return client.sendall(message)

    def _run(self, client: socket.socket, timeout: float, size: int, report: mmap.mmap) -> Ending | None:
        """How the job ended, or None if its report is to say."""
        output, sink = os.pipe()
        pid = os.fork()
        if pid == 0:
            self._become_job(client, sink, timeout, size, report)
        os.close(sink)
        exited = os.pidfd_open(pid)
        listeners: tuple[int, ...] = ()
        try:
            select.select([self.handovers.fileno(), exited], [], [])
            try:
                problem, passed, _, _ = self.handovers.recvmsg(1024, socket.CMSG_LEN(_DESCRIPTOR.size))
                listeners = _DESCRIPTOR.unpack(passed[0][2]) if passed else ()
            except BlockingIOError:
                problem = b"the job's process died while starting"
            if not listeners:
                return Code.FAULT, problem.decode(errors="replace")
            ending = self._watch(pid, exited, client.fileno(), output, listeners[0], timeout)
        finally:
            os.kill(pid, signal.SIGKILL)
            _, status = os.waitpid(pid, 0)
            for descriptor in (exited, output, *listeners):
                os.close(descriptor)
        if ending:
            return ending
        exit_code = os.waitstatus_to_exitcode(status)
        if exit_code == -signal.SIGKILL:
            return Code.FAULT, "the job was killed from outside; the machine or container may be short of memory"
        if not report[0]:
            return Code.FAULT, f"the job's process died while starting, with status {exit_code}"
        if exit_code < 0:
            return Code.FAILED, f"ended by signal {-exit_code} ({signal.strsignal(-exit_code)})"
        return (Code.FAILED, f"exited before its end, with status {exit_code}") if exit_code else None

    def _become_job(self, client: socket.socket, sink: int, timeout: float, size: int, report: mmap.mmap) -> NoReturn:
        leave, status = os._exit, 1  # the job may replace what modules hold
        try:
            try:
                kernel.die_with(self.pid)
                request = client.recv(size, socket.MSG_WAITALL)
                if len(request) < size:
                    self.handover.send(b"the request was cut short")
                    leave(status)
                self._confine(sink, timeout)
            except OSError as error:
                self.handover.send(f"{_REFUSAL} ({error})".encode())
                leave(status)
            # In two steps: for a range that reaches RLIMIT_NOFILE, libc may need /proc, and aborts without it.
            os.closerange(3, seccomp.HANDOVER_FD)
            os.close(seccomp.HANDOVER_FD)
            report[0] = _BEGUN
            code, body = job.run(request)
            report[: REPLY.size + len(body)] = REPLY.pack(code, len(body)) + body
            status = 0
        finally:
            leave(status)

    def _confine(self, sink: int, timeout: float) -> None:
        os.dup2(sink, 1)
        os.dup2(sink, 2)
        seconds = min(ceil(timeout) + 1, self.most_cpu)
        for kind, limits in ((RLIMIT_CPU, (seconds, seconds)), *self.rlimits):
            setrlimit(kind, limits)
        self.restrict()
        self.handover.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, _DESCRIPTOR.pack(self.calls.install()))])

    def _watch(self, pid: int, exited: int, client: int, output: int, listener: int, timeout: float) -> Ending | None:
        """Returns when the job has exited, or with the reason to stop it."""
        events = select.poll()
        for descriptor in (exited, output, listener):
            events.register(descriptor, select.POLLIN)
        events.register(client, select.POLLRDHUP)
        started = measured = time.monotonic()
        printed = 0
        while True:
            ready = dict(events.poll(_TICK * 1000))
            if client in ready:
                return Code.FAULT, "the job was cancelled"
            for descriptor in (output, listener):
                if ready.get(descriptor) == select.POLLHUP:
                    events.unregister(descriptor)
            if ready.get(output, 0) & select.POLLIN:
                self.spent = True
                printed += len(os.read(output, 1 << 16))
                if printed > MAX_OUTPUT:
                    return Code.LIMIT, f"printed more than {MAX_OUTPUT // MIB} MiB"
            if exited in ready:
                ending = self._over_limit(pid) if self.made_files else None
                return ending or (_timed_out(timeout) if usage.cpu_seconds(pid) > timeout else None)
            if ready.get(listener, 0) & select.POLLIN and (ending := self._consider(pid, listener)):
                return ending
            if (now := time.monotonic()) - measured >= _TICK:
                measured = now
                if usage.cpu_seconds(pid) > timeout:
                    return _timed_out(timeout)
                if now - started > (backstop := protocol.wall_seconds(timeout)):
                    return Code.TIMED_OUT, f"was still waiting after {backstop:g}s"
                if ending := self._over_limit(pid):
                    return ending

    def _consider(self, pid: int, listener: int) -> Ending | None:
        """Lets the job start a thread or make a file, unless it has too many."""
        if not (call := self.calls.receive(listener)):
            return None
        ticket, starts_thread = call
        if starts_thread:
            if len(usage.threads(pid)) >= MAX_THREADS:
                return Code.LIMIT, f"started more than {MAX_THREADS} threads"
        else:
            self.spent = self.made_files = True
            if ending := self._over_limit(pid):
                return ending
        self.calls.grant(listener, ticket)
        return None

    def _over_limit(self, pid: int) -> Ending | None:
        reason = usage.excess(pid, self.scratch if self.made_files else None)
        return (Code.LIMIT, reason) if reason else None
