import asyncio
import gzip
import json
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from base64 import b64encode
from contextlib import suppress
from functools import partial

import pycurl
import pytest
from aiohttp import web

from evalops.api.provider import ProviderSpec
from evalops.providers.endpoint import Endpoint
from evalops.providers.transport import _route
from tests.certificates import certificate
from tests.project import evaluation, manifest
from tests.scripted_server import ScriptedServer, chat, events
from tests.targets.live import HELLO, echoes, ending, model, only, run_on, service, stored

IN_ORDER = {"concurrency": 1, "retries": 0}


def signed_for(folder, address):
    ca, ca_key = certificate(folder, "ca", "-addext", "keyUsage=keyCertSign")
    signed = ["-CA", ca, "-CAkey", ca_key, "-addext", f"subjectAltName=IP:{address}"]
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(*certificate(folder, "server", *signed))
    return tls, ca, ca_key


@pytest.mark.parametrize(
    ("trusted", "address", "code", "said"),
    [
        ("ca", "127.0.0.1", 0, ""),
        (None, "127.0.0.1", 3, "tls.ca"),
        ("stranger", "127.0.0.1", 3, "ProviderUntrusted"),
        ("ca", "127.0.0.2", 3, "subject name"),
        ("nonsense", "127.0.0.1", 2, "no valid PEM certificate"),
        ("absent", "127.0.0.1", 2, "does not exist"),
    ],
)
def test_a_private_ca(project, tmp_path, trusted, address, code, said):
    tls, ca, ca_key = signed_for(tmp_path, address)
    data = {
        "ca": f"# Société\n{ca.read_text()}{ca_key.read_text()}",
        "stranger": certificate(tmp_path, "stranger")[0].read_text(),
        "nonsense": "hello",
    }
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ca"}, "data": data}
    with ScriptedServer(tls) as server:
        trust = {"tls": {"ca": {"configMapKeyRef": {"name": "ca", "key": trusted}}}} if trusted else {}
        ran = project.run([config_map, server.provider(**trust), *evaluation(HELLO, target=model())])
    assert (ran.code, len(server.calls)) == (code, 0 if code else 1)
    assert said in ran.out + ran.err
    assert "PRIVATE KEY" not in stored(project)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_the_systems_authorities_count_only_without_a_private_ca(project, tmp_path, monkeypatch, variable):
    tls, ca, _ = signed_for(tmp_path, "127.0.0.1")
    subprocess.run(["openssl", "rehash", tmp_path], check=True, capture_output=True)
    monkeypatch.setenv(variable, str(ca if variable == "SSL_CERT_FILE" else tmp_path))
    data = {"ca": certificate(tmp_path, "stranger")[0].read_text()}
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ca"}, "data": data}
    with ScriptedServer(tls) as server:
        assert run_on(project, server.provider()).code == 0
        provider = server.provider(tls={"ca": {"configMapKeyRef": {"name": "ca", "key": "ca"}}})
        assert "ProviderUntrusted" in ending(project.run([config_map, provider, *evaluation(HELLO, target=model())]))
    assert len(server.calls) == 1


def test_a_call_is_not_repeated_behind_our_back_when_a_used_connection_breaks(project, server):
    def hang_up(call):
        call.request.transport.close()
        return web.Response()

    server.replies(lambda call: chat(call.prompt), hang_up, lambda call: chat(call.prompt))
    run_on(project, server.provider(), rows=echoes(3), execution=IN_ORDER)
    assert len({call.prompt for call in server.calls}) == len(server.calls) == 3
    (error,) = (result["error"] for result in project.results() if result["outcome"] != "passed")
    assert "the connection broke" in error


@pytest.mark.parametrize("streamed", [False, True])
def test_calls_share_a_connection_and_nothing_else(project, server, streamed):
    def reply(call):
        body = events(call.body["input"], "[DONE]") if streamed else json.dumps(call.body["input"]).encode()
        return web.Response(body=body, headers={"Set-Cookie": "session=1"})

    server.reply = reply
    rows = [{"input": f"ask {n}" * 5 ** (9 - 3 * n), "expected": f"ask {n}"} for n in range(1, 4)]
    ran = run_on(
        project, server.provider(), service(stream=streamed), rows, checks=[{"type": "contains"}], execution=IN_ORDER
    )
    assert ran.code == 0
    assert [result["output"] for result in project.results()] == [row["input"] for row in rows]
    assert len({id(call.request.protocol) for call in server.calls}) == 1
    assert not any("Cookie" in call.request.headers for call in server.calls)


def test_the_size_limit_is_on_what_a_compressed_reply_holds(project, server):
    def zipped(content):
        return web.Response(body=gzip.compress(content, 1), headers={"Content-Encoding": "gzip"})

    server.replies(zipped(json.dumps(chat("hello")).encode()), zipped(b" " * (17 << 20)))
    assert run_on(project, server.provider()).code == 0
    run_on(project, server.provider())
    assert "larger than 16 MiB" in only(project)["error"]


def test_a_text_reply_that_is_cut_short_is_an_error(project, server):
    def cut_short(call):
        call.request.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 20\r\n\r\nhello")
        call.request.transport.close()
        return web.Response()

    server.reply = cut_short
    run_on(project, server.provider(), service(), execution=IN_ORDER)
    assert "the connection broke" in only(project)["error"]


@pytest.mark.parametrize(("suffix", "said"), [("", "HTTP 407"), ("0000", "proxy")])
def test_a_proxys_refusal_is_told_without_its_password(project, server, monkeypatch, suffix, said):
    with ScriptedServer() as proxy:
        proxy.reply = lambda call: web.Response(status=407)
        monkeypatch.setenv("https_proxy", proxy.url.replace("//", "//user:hunter2@") + suffix)
        monkeypatch.setenv("no_proxy", "")
        provider = manifest("Provider", "llm", protocol="openai", url=server.url.replace("http:", "https:"))
        ran = run_on(project, provider, execution=IN_ORDER)
    assert ending(ran).startswith("ProviderUnreachable")
    assert said in ending(ran)
    assert "hunter2" not in ran.out + ran.err + stored(project)


def test_a_connection_that_the_server_closed_while_idle_is_not_used(project, server):
    def reply(call):
        asyncio.get_running_loop().call_later(0.01, call.request.transport.close)
        return chat(call.prompt)

    server.reply = reply
    provider = server.provider(limits={"requestsPerMinute": 60})
    assert run_on(project, provider, rows=echoes(2), execution=IN_ORDER).code == 0


def test_a_reply_that_breaks_off_in_its_headers_is_tried_again(project, server):
    def cut_short(call):
        call.request.transport.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n")
        call.request.transport.close()
        return web.Response()

    server.replies(cut_short, chat("hello"))
    assert (run_on(project, server.provider()).code, len(server.calls)) == (0, 2)


def test_calls_share_one_look_up_of_the_name(project, server, monkeypatch):
    asked, look_up = [], socket.getaddrinfo

    def on_loopback(host, *arguments, **options):
        asked.append(host)
        return look_up("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", on_loopback)
    monkeypatch.setattr("evalops.providers.addresses.FRESH_SECONDS", 3600)
    monkeypatch.setenv("no_proxy", "*")
    provider = server.provider(url=server.url.replace("127.0.0.1", "LLM.invalid"))
    assert run_on(project, provider, rows=echoes(40)).code == 0
    assert asked == ["llm.invalid"]
    assert server.calls[0].request.host.startswith("llm.invalid:")


def test_more_calls_at_once_than_the_shell_allows_files(project, server):
    everyone = asyncio.Event()

    async def reply(call):
        if len(server.calls) == 100:
            everyone.set()
        await everyone.wait()
        return chat(call.prompt)

    server.reply = reply
    execution = {"concurrency": 100, "retries": 0}
    project.write("eval.yaml", [server.provider(), *evaluation(echoes(100), target=model(), execution=execution)])
    ran = project.run_with_few_files()
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.fixture
def tunnel():
    """A proxy's URL, and the head of each CONNECT that it got."""
    heads = []

    class Tunnel(socketserver.StreamRequestHandler):
        def handle(self):
            heads.append(b"".join(iter(self.rfile.readline, b"\r\n")).decode())
            port = int(heads[-1].split()[1].rpartition(":")[2])
            with socket.create_connection(("127.0.0.1", port)) as onward, suppress(OSError):
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {onward: self.request, self.request: onward}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=partial(proxy.serve_forever, 0.01)).start()
        yield f"http://127.0.0.1:{proxy.server_address[1]}", heads
        proxy.shutdown()


def test_https_through_a_proxy_whose_password_has_an_at_sign(project, tmp_path, monkeypatch, tunnel):
    (tls, ca, _), (proxy, heads) = signed_for(tmp_path, "127.0.0.1"), tunnel
    monkeypatch.setenv("https_proxy", proxy.replace("//", "//me@corp:p@ss@"))
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("SSL_CERT_FILE", str(ca))
    monkeypatch.setenv("KEY", "the-key")
    with ScriptedServer(tls) as server:
        assert run_on(project, server.provider(credential={"env": "KEY"})).code == 0
    (head,), (call,) = heads, server.calls
    assert f"Proxy-Authorization: Basic {b64encode(b'me@corp:p@ss').decode()}" in head
    assert "the-key" not in head
    assert "Proxy-Authorization" not in call.request.headers


@pytest.mark.parametrize(("proxy", "port"), [("proxy", 80), ("http://proxy:80/", 80), ("https://proxy", 443)])
def test_a_proxy_has_its_schemes_port(monkeypatch, proxy, port):
    monkeypatch.setenv("https_proxy", proxy)
    monkeypatch.setenv("no_proxy", "")
    _, options = _route(Endpoint("", ProviderSpec(protocol="http", url="https://llm.invalid")))
    assert options[pycurl.PROXYPORT] == port
