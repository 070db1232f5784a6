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


def tool_call(name, arguments, call_id="call-1"):
    """One of a completion's `tool_calls`. Text is sent as it is, valid JSON or not."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def anthropic(*blocks, stop_reason="end_turn", **usage):
    """An Anthropic message, of text or content blocks."""
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    usage = {"input_tokens": 10, "output_tokens": 5, **usage}
    return {"type": "message", "role": "assistant", "content": content, "stop_reason": stop_reason, "usage": usage}


def refuse(status, headers=None, **error):
    return web.json_response({"error": {"message": "refused", **error}}, status=status, headers=headers)


def events(*items, newline="\n"):
    """The bytes of server-sent events. Each is its data, or a pair of its name and its data."""
    lines = []
    for item in items:
        name, data = item if isinstance(item, tuple) else (None, item)
        text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
        lines += [f"event: {name}"] * bool(name) + [f"data: {line}" for line in text.split("\n")] + [""]
    return "".join(line + newline for line in lines).encode()


@dataclass
class Call:
    request: web.BaseRequest
    body: object
    at: float

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


class ScriptedServer:
    """`reply(call)`, plain or async, gives a JSON value, bytes or an aiohttp response. By default, an echo."""

    def __init__(self, tls=None):
        self.calls = []
        self.reply = lambda call: chat(call.prompt)
        self._tls = tls
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)

    def provider(self, name="llm", **spec):
        return manifest("Provider", name, **{"protocol": "openai", "url": f"{self.url}/v1", **spec})

    def replies(self, *replies):
        """Gives these in turn, and then the last one again. A function stands for what it returns."""
        start = len(self.calls) + 1

        def reply(call):
            chosen = replies[min(len(self.calls) - start, len(replies) - 1)]
            return chosen(call) if callable(chosen) else chosen

        self.reply = reply

    async def _handle(self, request):
        raw = b"" if request.method == "CONNECT" else await request.content.read()
        call = Call(request, json.loads(raw) if raw else None, time.monotonic())
        self.calls.append(call)
        reply = self.reply(call)
        if inspect.isawaitable(reply):
            reply = await reply
        if isinstance(reply, bytes):
            return web.Response(body=reply)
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
