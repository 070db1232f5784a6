"""Every program here is bounded, and aims only at what its test set up."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import evalops
from tests.cluster.machine import poll

GOOD = "open('mine', 'w').write('x' * 10**6); assert len(open('mine').read()) == 10**6"
THREADS = """
import threading, time
threading.stack_size(1 << 16)
for _ in range(200): threading.Thread(target=time.sleep, args=(30,)).start()
"""
FILL = "for n in range(12): open(str(n), 'wb').write(bytes(16 << 20))"
DELETED = """
import tempfile, time
files = [tempfile.TemporaryFile() for _ in range(8)]
for file in files: file.write(bytes(16 << 20))
time.sleep(30)
"""
MAPPED = """
import ctypes, tempfile, time
for _ in range(8):
    with tempfile.TemporaryFile() as file:
        file.write(bytes(16 << 20))
        ctypes.CDLL(None).mmap(None, 4096, 1, 1, file.fileno(), 0)
time.sleep(30)
"""
READ_ONLY_MEMORY = """
import ctypes, time
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
for _ in range(10):
    libc.mprotect(ctypes.c_void_p(libc.mmap(None, 64 << 20, 3, 0x8022, -1, 0)), 64 << 20, 1)
time.sleep(30)
"""
GREEDY = [
    ("import os\nfor _ in range(4): os.fork()", "start a process"),
    ("import subprocess, sys; subprocess.run([sys.executable, '-V'])", "start a process"),
    (THREADS, "40 threads"),
    ("x = [bytearray(64 << 20) for _ in range(12)]", "512 MiB of memory"),
    (READ_ONLY_MEMORY, "512 MiB of memory"),
    ("open('big', 'wb').write(bytes(100 << 20))", "64 MiB of files"),
    (FILL, "64 MiB of files"),
    (DELETED, "64 MiB of files"),
    (MAPPED, "64 MiB of files"),
    ("for n in range(2000): open(str(n), 'w')", "256 files"),
    ("import os\nfor n in range(400): os.mkdir('d'); os.chdir('d')", "256 files"),
    ("import os\nfor n in range(200): os.pipe()", "64 files open"),
    ("for _ in range(100): print('x' * 10**6)", "printed more than 8 MiB"),
]


@pytest.mark.parametrize(("source", "reason"), GREEDY)
def test_a_greedy_program_hits_a_limit_and_others_finish(server, source, reason):
    greedy, *others = server.run_all([source, GOOD, GOOD, GOOD], timeout=20)
    assert greedy.status == "limit"
    assert reason in greedy.reason
    assert all(outcome.finished for outcome in others)


def test_endless_programs_time_out_and_others_finish(server):
    deaf = "import signal, time; signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\n"
    loop = deaf + "while time.process_time() < 20: pass"
    sleeper, looper, patient, good = server.run_all([deaf + "time.sleep(60)", loop, deaf + "time.sleep(1)", ""], 0.1)
    assert (sleeper.status, sleeper.reason) == ("timedOut", "was still waiting after 6s")
    assert (looper.status, looper.reason) == ("timedOut", "used more than 0.1s of CPU time")
    assert patient.finished
    assert good.finished


def assert_denied(server, statements, prelude="import os"):
    for statement, outcome in zip(statements, server.run_all([f"{prelude}\n{s}" for s in statements]), strict=True):
        assert outcome.status == "failed", statement
        assert outcome.reason.startswith(("PermissionError", "OSError: [Errno 38]")), outcome.reason


def test_files_outside_can_be_neither_read_nor_changed(server, tmp_path):
    token = tmp_path / "token"
    token.write_text("planted")
    before = token.stat()
    statements = [
        "open(token)",
        "os.listdir(os.path.dirname(token))",
        "os.symlink(token, 'link'); open('link')",
        "open(token, 'a')",
        "open(token + '.new', 'w')",
        "os.open(token, os.O_RDONLY | os.O_TRUNC)",
        "os.truncate(token, 0)",
        "os.unlink(token)",
        "os.rename(token, 'mine')",
        "os.chmod(token, 0o777)",
        "os.chown(token, -1, -1)",
        "os.utime(token, (0, 0))",
        "os.setxattr(token, 'user.a', b'b')",
    ]
    assert_denied(server, statements, f"import os; token = {str(token)!r}")
    assert not server.run(f"import os; os.link({str(token)!r}, 'link')").finished
    assert token.stat().st_ctime_ns == before.st_ctime_ns
    assert token.read_text() == "planted"


def test_a_project_on_the_python_path_is_not_readable(start_server, tmp_path):
    (tmp_path / ".env").write_text("planted")
    server = start_server(cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(tmp_path)})
    assert_denied(server, [f"open({str(tmp_path / '.env')!r})"])


def test_other_processes_are_out_of_reach(server):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"PATH": os.defpath, "TOKEN": "planted"}) as other:
        statements = [
            "open(f'/proc/{pid}/environ')",
            "open(f'/proc/{pid}/cmdline')",
            "os.kill(pid, 9)",
            "os.kill(pid, 15)",
            "os.pidfd_open(pid)",
            "fcntl.fcntl(1, fcntl.F_SETOWN, pid)",
            "resource.prlimit(pid, resource.RLIMIT_NOFILE, (0, 0))",
            "os.setpriority(os.PRIO_PROCESS, pid, 19)",
            "os.sched_setaffinity(pid, {0})",
            "if libc.ptrace(0x4206, pid, 0, 0): raise OSError(ctypes.get_errno(), '')",
        ]
        prelude = f"import ctypes, fcntl, os, resource; pid = {other.pid}; libc = ctypes.CDLL(None, use_errno=True)"
        assert_denied(server, statements, prelude)
        assert other.poll() is None


def test_limits_cannot_be_raised(server):
    assert "ValueError" in server.run("import resource; resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))").reason


def test_there_is_no_network(server, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(tmp_path / "s"))
        unix.listen()
        statements = [
            f"socket.create_connection({tcp.getsockname()})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {tcp.getsockname()})",
            f"socket.socket(socket.AF_UNIX).connect({unix.getsockname()!r})",
            f"socket.socketpair()[0].connect({unix.getsockname()!r})",
            "socket.socketpair(type=socket.SOCK_DGRAM)",
            "if libc.syscall(425, 1, ctypes.create_string_buffer(120)) < 0: raise OSError(ctypes.get_errno(), 'uring')",
        ]
        assert_denied(server, statements, "import ctypes, socket; libc = ctypes.CDLL(None, use_errno=True)")
        for listener in (tcp, unix):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                listener.accept()


def test_a_job_inherits_no_descriptor_file_or_state(start_server):
    server = start_server(jobs=1)
    assert server.run("import math; math.pi = 3; open('left', 'w')").finished
    source = """
import math, os
assert math.pi > 3 and os.listdir() == []
assert [fd for fd in range(256) if os.path.exists(fd)] == [0, 1, 2]
"""
    assert server.run(source).finished
    assert_denied(server, ["os.listdir('..')"])


def memory(pid):
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as image:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, mode = line.split()[:2]
            start, end = (int(address, 16) for address in span.split("-"))
            if mode.startswith("rw"):
                yield os.pread(image.fileno(), end - start, start)


@pytest.mark.parametrize(
    "use", ["len(case)", "case", "print(case, flush=True)", "open(case, 'w').close()", "int(case)"]
)
def test_the_memory_that_jobs_inherit_holds_no_earlier_job_and_no_variable(start_server, use):
    server = start_server(jobs=1, env={**os.environ, "TOKEN": "planted-variable"})
    server.call(f"def evaluate(case, result): return {use}", "x" * 40 + "planted-case")
    worker = server.call("import os\ndef evaluate(case, result): return os.getppid()").value
    os.kill(worker, signal.SIGSTOP)  # or it may unmap a region while that is being read
    try:
        poll(lambda: "T (stopped)" in Path(f"/proc/{worker}/status").read_text(), "the worker to stop", 60)
        image = b"".join(memory(worker))
    finally:
        os.kill(worker, signal.SIGCONT)
    assert b"PYTHONHASHSEED" in image
    assert b"planted-case" not in image
    assert b"planted-variable" not in image


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root to change user; as anyone else, the other tests cover it")
def test_a_server_under_another_user(start_server):
    python = "/usr/bin/python3"  # the tests' own may lie in root's home
    if not Path(python).exists() or subprocess.run([python, "-P", "-c", ""], check=False).returncode:
        pytest.skip(f"needs {python}, version 3.11 or later")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(Path(evalops.__file__).parent / "sandbox", folder / "evalops/sandbox")
        (folder / "token").write_text("planted")
        for path in (folder, *folder.rglob("*")):
            os.chown(path, 65533, 65533)
        options = {"user": 65533, "group": 65533, "extra_groups": [], "cwd": folder, "stderr": sys.__stderr__}
        server = start_server(folder, python=python, env={"PYTHONPATH": name}, **options)
        outcomes = server.run_all([GOOD, "import os; assert os.getuid() == 65533", THREADS, FILL, DELETED, MAPPED])
        assert [outcome.status for outcome in outcomes] == ["finished"] * 2 + ["limit"] * 4
        assert_denied(server, [f"open('{name}/token')", "os.mkdir('hidden', 0o300)"])
        assert not server.run("import os; os.umask(0o777)").finished
        assert server.stop() == 0
        assert not server.scratch.exists()
