"""A chat server that costs almost nothing: `server.py PORT DELAY_SECONDS`.

For each line on its input, it prints the number of calls since the last.
"""

import asyncio
import json
import re
import sys

import uvloop

ANSWER = json.dumps({"decision": "refund", "amount": 42, "reply": "Your refund is on its way."})
# Each of these questions gets an answer that fails one check.
SPOILED = {"Spoil contains": ANSWER.replace("refund", "credit"), "Spoil regex": ANSWER.replace("42", "null")}
SPOILED["Spoil JSON"] = ANSWER[:-1]
LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def reply_with(answer):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": answer}}
    usage = {"prompt_tokens": 40, "completion_tokens": 20, "total_tokens": 60}
    about = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "small"}
    body = json.dumps({**about, "choices": [choice], "usage": usage}).encode()
    return b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


REPLY = reply_with(ANSWER)


class Chat(asyncio.Protocol):
    calls = 0

    def __init__(self, delay):
        self.delay, self.received = delay, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.received += data
        head, blank, body = self.received.partition(b"\r\n\r\n")
        if blank and len(body) >= int(LENGTH.search(head)[1]):
            self.received = b""
            Chat.calls += 1
            reply = REPLY
            if b"Spoil" in body:
                reply = reply_with(next(answer for asked, answer in SPOILED.items() if asked.encode() in body))
            if self.delay:
                asyncio.get_running_loop().call_later(self.delay, self.transport.write, reply)
            else:
                self.transport.write(reply)


def tell_calls():
    if not sys.stdin.readline():
        sys.exit()
    print(Chat.calls, flush=True)
    Chat.calls = 0


async def serve(port, delay):
    server = await asyncio.get_running_loop().create_server(lambda: Chat(delay), "127.0.0.1", port, backlog=4096)
    asyncio.get_running_loop().add_reader(sys.stdin, tell_calls)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1]), float(sys.argv[2])))
