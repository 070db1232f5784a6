import asyncio
import subprocess
import sys

import pytest

from evalops.sandbox.client import connect


class Server:
    """`python -m evalops.sandbox`, as a pod starts it, with blocking calls through the client."""

    def __init__(self, folder, jobs=2, python=sys.executable, **options):
        self.path = folder / "socket"
        self.scratch = folder / "socket.jobs"
        self.command = [python, "-m", "evalops.sandbox", str(self.path), f"--jobs={jobs}"]
        self.options = options
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, **self.options)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def run_all(self, sources, timeout=5):
        async def run():
            sandbox = await connect(self.path)
            return await asyncio.gather(*(sandbox.run_program(source, timeout) for source in sources))

        return asyncio.run(run())

    def run(self, source, timeout=5):
        return self.run_all([source], timeout)[0]

    def call(self, source, case=None, result=None, timeout=5):
        async def call():
            return await (await connect(self.path)).call_script(source, case, result, timeout)

        return asyncio.run(call())


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("sandbox"))
    yield server
    server.stop()


@pytest.fixture
def start_server(tmp_path_factory):
    servers = []

    def start(folder=None, **options):
        servers.append(Server(folder or tmp_path_factory.mktemp("sandbox"), **options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
