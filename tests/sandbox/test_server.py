import asyncio
import ctypes
import os
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import uvloop

from evalops.sandbox.client import SandboxError, connect, local
from evalops.sandbox.server import capacity

SLEEPER = "import os, time; open(f'{os.getpid()}.pid', 'w').close(); time.sleep(30)"


async def until(condition):
    async with asyncio.timeout(60):
        while not (value := condition()):  # noqa: ASYNC110 (another process changes it)
            await asyncio.sleep(0.01)
    return value


async def start_sleeper(sandbox):
    task = asyncio.create_task(sandbox.run_program(SLEEPER, 5))
    return task, int((await until(lambda: list(sandbox.path.parent.glob("*/*/*.pid"))))[0].stem)


def status(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return ["Z"]


def ended(pid):
    return status(pid)[0] == "Z"


def parent(pid):
    return int(status(pid)[1])


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_a_local_server_queues_jobs_and_leaves_nothing(run):
    script = """
import time
def evaluate(case, result):
    start = time.monotonic()
    time.sleep(0.01)
    return [start, time.monotonic()]
"""

    async def scenario():
        async with local(jobs=1) as sandbox:
            outcomes = await asyncio.gather(*(sandbox.call_script(script, {}, {}, 0.1) for _ in range(30)))
            task, job = await start_sleeper(sandbox)
        with pytest.raises(SandboxError):
            await task
        await until(lambda: ended(job))
        return sandbox.path.parent, outcomes

    folder, outcomes = run(scenario())
    moments = [moment for span in sorted(outcome.value for outcome in outcomes) for moment in span]
    assert moments == sorted(moments)
    assert not folder.exists()


def test_cancelling_a_call_kills_its_job(server):
    async def scenario():
        task, job = await start_sleeper(await connect(server.path))
        task.cancel()
        await until(lambda: ended(job) and not list(server.scratch.glob("*/*")))

    asyncio.run(scenario())


@pytest.mark.parametrize(
    "victim", [lambda job: job, parent, lambda job: parent(parent(job))], ids=["job", "worker", "server"]
)
def test_a_kill_is_a_fault_and_the_local_sandbox_recovers(victim):
    async def scenario():
        async with local(jobs=1) as sandbox:
            task, job = await start_sleeper(sandbox)
            os.kill(victim(job), signal.SIGKILL)
            with pytest.raises(SandboxError):
                await task
            await until(lambda: ended(job))
            assert (await sandbox.run_program("import os; assert not os.listdir()", 5)).finished

    asyncio.run(scenario())


def test_a_client_outlasts_a_restart(start_server):
    server = start_server()

    async def scenario():
        patient = await connect(server.path)
        hasty = await connect(server.path, deadline=0.1)
        task, _ = await start_sleeper(patient)
        server.stop()
        with pytest.raises(SandboxError, match="lost the sandbox"):
            await task
        with pytest.raises(SandboxError, match=r"no sandbox at .* after 0\.1s"):
            await hasty.run_program("", 5)
        server.start()
        assert (await patient.run_program("", 5)).finished
        assert (await hasty.run_program("", 5)).finished

    asyncio.run(scenario())


def test_a_local_server_stops_when_its_owner_is_killed(tmp_path_factory):
    owner = """
import asyncio, os
from evalops.sandbox.client import local
async def main():
    async with local() as sandbox:
        await sandbox.run_program("", 5)
        print(sandbox.path, flush=True)
        os._exit(0)
asyncio.run(main())
"""
    environment = {**os.environ, "TMPDIR": str(tmp_path_factory.mktemp("owner"))}
    path = Path(subprocess.check_output([sys.executable, "-c", owner], text=True, env=environment).strip())
    assert path.parent.is_dir()
    asyncio.run(until(lambda: not path.exists()))


def test_a_second_server_on_one_socket_is_refused(server):
    assert server.run("").finished
    second = subprocess.run(server.command, capture_output=True, text=True, timeout=60, check=False)
    assert "another server listens there" in second.stderr
    assert server.run("").finished


def test_without_landlock_nothing_runs(start_server, tmp_path):
    def hide_landlock():
        """As a kernel without it answers: ENOSYS for landlock_create_ruleset."""
        steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        libc = ctypes.CDLL(None)
        libc.prctl(38, 1, 0, 0, 0)
        libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)

    server = start_server(preexec_fn=hide_landlock)
    source = f"open({str(tmp_path / 'ran')!r}, 'w')" + "#" * 10**6
    for run in (server.run, server.call):
        with pytest.raises(SandboxError, match=r"cannot confine code.*Landlock"):
            run(source)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("files", "most"),
    [
        ({"cpu.max": "max 100000", "memory.max": "max"}, None),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ({"memory.max": str(1 << 30)}, 1),
    ],
)
def test_capacity_heeds_the_cgroup(tmp_path, files, most):
    unlimited = capacity(tmp_path)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert capacity(tmp_path) == (most or unlimited)
