"""What is particular to S3. Faults are injected by a proxy in front of the real server."""

import http.client
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from evalops.errors import InputError, UnavailableError
from evalops.store import open_store
from tests.s3_server import aim_boto3


@pytest.fixture
def faults(s3_server, s3_location, monkeypatch):
    """What happens to the next requests: a status instead of the server's, or a reply that is `lost` or `cut`."""
    planned = []

    class Proxy(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def relay(self):
            fault = planned.pop(0) if planned else None
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.close_connection = True
            status, headers, content = fault, [("Content-Length", "0")], b""
            if not isinstance(fault, int):
                upstream = http.client.HTTPConnection(s3_server.removeprefix("http://"))
                upstream.request(self.command, self.path, body, dict(self.headers))
                reply = upstream.getresponse()
                status, headers, content = reply.status, reply.getheaders(), reply.read()
                upstream.close()
            if fault != "lost":
                self.send_response_only(status)
                for header in (*headers, ("Connection", "close")):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(content[:2] if fault == "cut" else content)

        do_GET = do_PUT = do_HEAD = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        aim_boto3(monkeypatch, f"http://127.0.0.1:{proxy.server_port}")
        yield planned
        proxy.shutdown()


@pytest.mark.parametrize("fault", ["lost", 409, 503])
def test_a_put_that_is_tried_again_still_reports_that_it_wrote(s3_location, faults, fault):
    store = open_store(s3_location)
    faults.append(fault)
    assert store.put("a/b", b"content") is True
    assert not faults
    assert store.open("a/b").read() == b"content"


def test_a_download_that_is_cut_off_is_no_content(s3_location, faults):
    store = open_store(s3_location)
    store.put("a/b", b"content")
    faults.append("cut")
    with pytest.raises(UnavailableError, match="cannot be used"):
        store.open("a/b")


def test_a_server_that_stays_away_is_an_error_and_the_store_works_afterwards(s3_location, faults):
    store = open_store(s3_location)
    faults += ["lost"] * 3
    with pytest.raises(UnavailableError, match=s3_location):
        store.exists("a/b")
    assert store.put("a/b", b"content")


@pytest.mark.parametrize("call", ["open", "exists", "list"])
def test_a_missing_bucket_is_not_an_empty_store(s3_location, call):
    with pytest.raises(UnavailableError, match="NoSuchBucket"):
        getattr(open_store("s3://no-such-bucket"), call)("a/b")


def test_a_wrong_key_exits_as_an_error_without_showing_it(project, s3_location, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped-secret")
    ran = project.cli("results", "candidate", "--store", s3_location)
    assert ran.code == 3
    assert "SignatureDoesNotMatch" in ran.err
    assert "mistyped-secret" not in ran.err


def test_a_listing_goes_past_one_page(s3_location):
    store, names = open_store(s3_location), [f"{number:04}" for number in range(1005)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: store.put(f"results/{name}", b""), names))
    assert store.list("results") == names


@pytest.mark.parametrize("location", ["s3://", "gs://bucket"])
def test_a_location_that_is_no_store_is_refused(location):
    with pytest.raises(InputError, match="s3://bucket"):
        open_store(location)
