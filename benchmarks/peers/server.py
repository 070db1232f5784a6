"""A chat server that costs almost nothing: `server.py PORT DELAY_SECONDS`."""

import asyncio
import json
import re
import sys

import uvloop

ANSWER = json.dumps({"decision": "refund", "amount": 42, "reply": "Your refund is on its way."})
BODY = json.dumps(
    {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "small",
        "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": ANSWER}}],
        "usage": {"prompt_tokens": 40, "completion_tokens": 20, "total_tokens": 60},
    }
).encode()
REPLY = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(BODY), BODY)
LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


class Chat(asyncio.Protocol):
    def __init__(self, delay):
        self.delay, self.received = delay, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.received += data
        head, blank, body = self.received.partition(b"\r\n\r\n")
        if blank and len(body) >= int(LENGTH.search(head)[1]):
            self.received = b""
            if self.delay:
                asyncio.get_running_loop().call_later(self.delay, self.transport.write, REPLY)
            else:
                self.transport.write(REPLY)


async def serve(port, delay):
    server = await asyncio.get_running_loop().create_server(lambda: Chat(delay), "127.0.0.1", port, backlog=4096)
    print("ready", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1]), float(sys.argv[2])))
