"""The same agent over HTTP: POST /chat takes {input, context, messages}, and GET /ready says that it is up."""

import json
import os
import signal
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agent import VERSION, answer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.reply(200 if self.path == "/ready" else 404, {"version": VERSION})

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/chat":
            return self.reply(404, {"error": "post to /chat"})
        try:
            asked = json.loads(body)
            return self.reply(200, answer(asked["input"], asked.get("context", {}), asked.get("messages", ())))
        except (ValueError, KeyError, TypeError) as error:
            return self.reply(400, {"error": f"send {{input, context}}, with the input as text: {error}"})

    def reply(self, status, content):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 256


def main():
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # a container's first process ignores it by default
    server = Server((os.environ.get("HOST", "127.0.0.1"), int(os.environ.get("PORT", "8080"))), Handler)
    print(f"refund agent {VERSION} on port {server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
