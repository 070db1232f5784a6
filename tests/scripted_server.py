"""An HTTP server on loopback whose replies and faults a test scripts."""

import asyncio
import inspect
import json
import threading
import time
from dataclasses import dataclass

from aiohttp import web

from tests.project import manifest


def chat(content, finish_reason="stop", usage=(10, 5), **message):
    """An OpenAI chat completion."""
    reply = {"choices": [{"message": {"role": "assistant", "content": content, **message}}]}
    reply["choices"][0]["finish_reason"] = finish_reason
    if usage:
        reply["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return reply


@dataclass
class Call:
    request: web.BaseRequest
    body: object
    at: float

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


class ScriptedServer:
    """`reply(call)`, plain or async, gives a JSON value or an aiohttp response. By default it echoes the prompt."""

    def __init__(self, tls=None):
        self.calls = []
        self.reply = lambda call: chat(call.prompt)
        self._tls = tls
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)

    def provider(self, name="llm", **spec):
        return manifest("Provider", name, **{"protocol": "openai", "url": f"{self.url}/v1", **spec})

    async def _handle(self, request):
        raw = await request.content.read()
        call = Call(request, json.loads(raw) if raw else None, time.monotonic())
        self.calls.append(call)
        reply = self.reply(call)
        if inspect.isawaitable(reply):
            reply = await reply
        return reply if isinstance(reply, web.StreamResponse) else web.json_response(reply)

    async def _start(self):
        self._runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._tls).start()
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self._runner.addresses[0][1]}"

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
