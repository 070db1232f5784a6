import gzip
import hashlib

import pytest
from aiohttp import web

from evalops.store import open_store
from tests.project import evaluation, manifest
from tests.s3_server import BUCKET, KEYS
from tests.scripted_server import ScriptedServer

CSV = b"input,expected,output\n1 + 1,2,2\n"


def run(project, source, *others):
    return project.run([manifest("Dataset", "cases", source=source), *evaluation([])[1:], *others])


def link(server, content, name="cases.csv"):
    return {"url": {"url": f"{server.url}/{name}?raw=1", "sha256": hashlib.sha256(content).hexdigest()}}


def stored(path):
    return {"object": {"provider": "site", "path": path}}


@pytest.fixture
def site(server, monkeypatch):
    monkeypatch.setenv("SITE_KEY", "planted-key")
    return server.provider("site", protocol="http", credential={"env": "SITE_KEY"}, query={"team": "a"})


def test_a_url_is_fetched_once_as_it_is_stored_and_after_a_hiccup(project, server):
    packed = gzip.compress(CSV)
    server.replies(web.Response(status=503), web.Response(body=packed, headers={"Content-Encoding": "gzip"}))
    assert [run(project, link(server, packed, "cases.csv.gz")).code for _ in range(2)] == [0, 0]
    assert len(server.calls) == 2


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (lambda: CSV + b"2 + 2,4,4\n", "update sha256"),
        (lambda: web.Response(status=404), "HTTP 404"),
        (lambda: web.Response(status=302, headers={"Location": "/again"}), "redirects more than"),
        (lambda: web.Response(status=302, headers={"Location": "ftp://127.0.0.1/x"}), "another scheme"),
    ],
)
def test_what_is_not_the_file_is_refused(project, server, reply, message):
    server.reply = lambda _: reply()
    ran = run(project, link(server, CSV))
    assert ran.code == 2
    assert message in ran.err


def test_a_file_past_the_limit_is_refused(project, server, monkeypatch):
    monkeypatch.setattr("evalops.datasets.limits.MAX_BYTES", len(CSV) - 1)
    server.replies(CSV)
    assert "split it" in run(project, link(server, CSV)).err


def test_no_credential_follows_a_redirect(project, server, site):
    with ScriptedServer() as other:
        other.replies(CSV)
        server.reply = lambda _: web.Response(status=307, headers={"Location": f"{other.url}/a%2Fb?sig=x%3D"})
        assert run(project, stored("2027/my cases?.csv"), site).code == 0
    (first,), (second,) = server.calls, other.calls
    assert first.request.raw_path == "/v1/2027/my%20cases%3F.csv?team=a"
    assert first.request.headers["Authorization"] == "Bearer planted-key"
    assert second.request.raw_path == "/a%2Fb?sig=x%3D"
    assert "planted-key" not in str(second.request.headers)


@pytest.mark.parametrize("path", ["../a.csv", "a/../../b.csv", "/a.csv", "%2e%2e/a.csv", "..\\a.csv", "..;/a.csv"])
def test_a_path_cannot_leave_the_providers_base(project, server, site, path):
    ran = run(project, stored(path), site)
    assert (ran.code, server.calls) == (2, [])
    assert "folder/cases.csv" in ran.err


def test_an_object_is_read_from_a_bucket_each_time(project, s3_server, s3_location, monkeypatch):
    open_store(s3_location).put("größe +1/cases.csv", CSV)
    bucket = manifest(
        "Provider",
        "site",
        protocol="s3",
        url=f"{s3_server}/{BUCKET}/{s3_location.rpartition('/')[2]}",
        credential={"env": "BUCKET_SECRET"},
        s3={"accessKeyId": {"env": "AWS_ACCESS_KEY_ID"}},
    )
    monkeypatch.setenv("BUCKET_SECRET", KEYS["AWS_SECRET_ACCESS_KEY"])
    ran = run(project, stored("größe +1/cases.csv"), bucket)
    assert ran.code == 0, ran.err
    monkeypatch.setenv("BUCKET_SECRET", "wrong")
    assert "HTTP 403" in run(project, stored("größe +1/cases.csv"), bucket).err
