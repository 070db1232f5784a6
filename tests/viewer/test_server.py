import json
import socket

import pytest

from tests.reports.runs import approved, folder_of, get, named, row, run_apart, run_in, viewing


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    with viewing(run_apart(tmp_path_factory.mktemp("runs"), named("secret-run", [row("a")]))) as running:
        yield running


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"X_Evalops_Token": ""}, 401),
        ({"X_Evalops_Token": "wröng"}, 401),
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1:1"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_its_own_page_is_answered(viewer, headers, status):
    for path in ("/api/runs", "/api/runs/secret-run", "/api/runs/secret-run/results/0"):
        code, replied, body = get(viewer, path, **headers)
        assert (code, "message" in json.loads(body)) == (status, status != 200)
        assert not [name for name in replied if name.lower().startswith(("access-control", "set-cookie"))]
    assert get(viewer, "/api/runs/secret-run/review", "POST", "[]", **headers)[0] == (400 if status == 200 else status)


def test_the_page_holds_no_secret_and_cannot_be_framed(viewer):
    status, headers, body = get(viewer, "/", X_Evalops_Token="")
    assert (status, viewer[1] in body, "secret-run" in body) == (200, False, False)
    assert viewer[0].startswith("http://127.0.0.1:")
    policy = headers["Content-Security-Policy"]
    assert ("default-src 'none'" in policy, "frame-ancestors 'none'" in policy, "unsafe" in policy) == (
        True,
        True,
        False,
    )
    assert get(viewer, "/api/runs", "POST")[0] == 405


@pytest.mark.parametrize(
    "path",
    ["absent", "..%2F..", "secret-run?baseline=absent", "secret-run/results/1"]
    + [f"secret-run/results?{query}" for query in ("offset=x", "offset=-1", "group=odd", "by=odd")],
)
def test_a_bad_request_is_explained(viewer, path):
    status, _, body = get(viewer, f"/api/runs/{path}")
    assert (status, bool(json.loads(body)["message"])) == (400, True)


def test_a_run_is_read_again_once_it_ends_and_a_damaged_one_hides_no_other(project):
    run_in(project, named("good", [row("a")]), named("damaged", [row("a")]))
    (folder_of(project, "damaged") / "plan.json").write_text("{")
    ends = [folder_of(project, "good") / name for name in ("ending.json", "conclusion.json")]
    hidden = [path.rename(path.with_suffix(".away")) for path in ends]
    with viewing(project.folder) as viewer:
        for standing in ("unfinished", "passed"):
            listing = json.loads(get(viewer, "/api/runs")[2])
            assert [(run["task"], run["standing"]) for run in listing["runs"]] == [("good", standing)]
            assert "plan.json in the store is damaged" in listing["problems"][0]
            assert json.loads(get(viewer, "/api/runs/good")[2])["standing"] == standing
            hidden = [path.rename(end) for path, end in zip(hidden, ends, strict=True)]


def test_a_busy_port_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        ran = project.cli("view", "--no-open", "--port", busy.getsockname()[1])
    assert (ran.code, "--port" in ran.err) == (2, True)


def test_a_withdrawn_approval_shows_at_the_next_visit(tmp_path):
    stored = approved(tmp_path, "2999-01-01T00:00:00Z")
    with viewing(tmp_path) as viewer:
        assert json.loads(get(viewer, "/api/runs/risky")[2])["standing"] == "approved"
        withdrawn = {"decision": "noGo", "at": "2001-01-02T00:00:00Z", "approvals": []}
        (stored / "decisions/release/000001.json").write_text(json.dumps(withdrawn))
        assert json.loads(get(viewer, "/api/runs/risky")[2])["standing"] == "approvalRequired"
