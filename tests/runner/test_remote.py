import asyncio
import random
import subprocess
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from evalops.errors import InputError
from evalops.runner.remote import open_link

BODY = random.Random(0).randbytes(3 << 20)


def test_the_link_outlasts_faults_with_the_newest_token_and_stops_at_a_refusal(tmp_path, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    (token := tmp_path / "token").write_text("0")
    faults, calls = ["cut off", 503, 429], []

    async def echo(request):
        calls.append((request.method, request.headers["Authorization"]))
        token.write_text(str(len(calls)))
        body, fault = await request.read(), faults.pop(0) if faults else 200
        if fault != "cut off":
            return web.Response(body=body, status=fault)
        reply = web.StreamResponse(headers={"Content-Length": "10"})
        await reply.prepare(request)
        await reply.write(b"half")
        request.transport.close()
        return reply

    async def scenario():
        app = web.Application(client_max_size=2 * len(BODY))
        app.router.add_route("*", "/echo", echo)
        async with Server(app) as server, open_link(f"http://127.0.0.1:{server.port}", token) as link:
            assert await link.read("/echo", BODY) == BODY
            assert await link.read("/echo", b"") == await link.read("/echo") == b""
            with pytest.raises(InputError, match="answered 404"):
                await link.read("/absent")

    asyncio.run(scenario())
    assert calls == [(method, f"Bearer {n}") for n, method in enumerate(["POST"] * 5 + ["GET"])]


def test_a_runner_starts_without_the_heavy_libraries():
    script = "import sys, evalops.runner.remote; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"aiohttp", "numpy", "boto3"}.isdisjoint(loaded)
