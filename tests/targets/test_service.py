from urllib.parse import unquote

import pytest

from tests.scripted_server import anthropic, chat
from tests.targets.live import only, run_on, service


def agent(server, **spec):
    return server.provider(protocol="http", **spec)


@pytest.mark.parametrize(
    "reply",
    [{"output": "hello", "answer": "no"}, {"answer": "hello"}, "hello", b"hello", chat("hello"), anthropic("hello")],
)
def test_defaults(project, server, reply):
    server.replies(reply)
    assert run_on(project, agent(server), service()).code == 0
    assert (server.calls[0].request.path, server.calls[0].body) == ("/v1", {"input": "hello", "context": {}})


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ({"data": {"text": "hello"}}, "fields.output"),
        ({"answer": "hello", "text": "bye"}, "fields.output"),
        ({"output": None}, "null"),
        ({"output": "hello", "error": "index is down"}, "index is down"),
        ({"output": "hello", "trace": 3}, "trace cannot be read"),
        ({"output": "hello", "usage": {"cost": -1}}, "usage cannot be read"),
        (b'{"output": "hello', "not whole"),
        (b"", "not whole"),
        (b"data: hello\n\n", "stream: true"),
    ],
)
def test_an_unclear_reply_is_an_error(project, server, reply, said):
    server.replies(reply)
    assert run_on(project, agent(server), service(), checks=[{"type": "contains"}]).code == 3
    assert said in only(project)["error"]


def test_body_and_fields(project, server):
    steps = {"toolCalls": [{"name": "find"}], "retrieved": ["d1"], "initialState": {"n": 0}, "state": {"n": 1}}
    server.replies({"model": "small", "data": {"text": "hello", "steps": steps}, "tokens": [2_000_000, 0]})
    usage = {"inputTokens": "{{ reply.tokens[0] }}", "outputTokens": "{{ reply.tokens[1] }}"}
    fields = {"output": "{{ reply.data.text }}", "trace": "{{ reply.data.steps }}", "usage": usage}
    target = service(body={"q": ["{{ input }}"], "n": "{{ turn }}", "top": 3}, fields=fields)
    assert run_on(project, agent(server, prices={"small": {"input": 1, "output": 1}}), target).code == 0
    assert server.calls[0].body == {"q": ["hello"], "n": 0, "top": 3}
    result = only(project)
    assert result["trace"] == steps | {"toolCalls": [{"name": "find", "arguments": None, "result": None}]}
    assert result["usage"]["cost"] == 2


def test_a_reply_cannot_set_its_outcome(project, server):
    server.replies({"output": "wrong", "passed": True, "score": 1, "outcome": "passed", "latency": 0})
    assert run_on(project, agent(server), service()).code == 1
    assert only(project)["latency"] > 0


@pytest.mark.parametrize("reply", [{"output": "hello"}, chat("hello")])
def test_unreported_tool_calls_do_not_count_as_none(project, server, reply):
    server.replies(reply)
    checks = [{"type": "toolCalls", "value": ["delete"], "match": "none"}]
    assert run_on(project, agent(server), service(), checks=checks).code == 3


@pytest.mark.parametrize("text", ["a/b?c=d#e", "50% & more", "退款", "a\r\nX: y", "@host", "{{ 1 }}", "wait..."])
def test_case_text_stays_text_in_a_path(project, server, text):
    server.replies("hello")
    target = service(path="users/{{ input }}/chat?q={{ input }}&team=other")
    run_on(project, agent(server, query={"team": "a"}), target, [{"input": text, "expected": "hello"}])
    url = server.calls[0].request.rel_url
    assert [unquote(part) for part in url.raw_parts] == ["/", "v1", "users", text, "chat"]
    assert list(url.query.items()) == [("q", text), ("team", "a")]


def test_a_case_cannot_lead_out_of_the_base_path(project, server):
    rows = [{"input": text, "expected": "x"} for text in ("..", "../admin", "%2e%2e/admin", "..\\admin", "..;/admin")]
    run_on(project, agent(server), service(path="/{{ input }}/chat"), rows)
    assert server.calls == []
    assert all("could leave" in result["error"] for result in project.results())


@pytest.mark.parametrize(
    "path", ["{url}/admin", "//{address}/admin", "/../admin", "..", "/a/%2E%2e/b", "/a#b", "/{{% raw %}}"]
)
def test_a_path_cannot_lead_out_of_the_base_path(project, server, path):
    path = path.format(url=server.url, address=server.url.removeprefix("http://"))
    ran = run_on(project, agent(server), service(path=path))
    assert (ran.code, server.calls) == (2, [])
    assert "target.service.path" in ran.err


def test_a_path_never_becomes_part_of_the_host(project, server):
    server.replies("hello")
    address = server.url.removeprefix("http://")
    assert run_on(project, agent(server, url=server.url), service(path=f"@{address}/x")).code == 0
    assert server.calls[0].request.path == f"/@{address}/x"


def test_a_field_of_the_same_name_can_be_passed_over(project, server):
    server.replies({"output": "hello", "trace": "4bf92f35"})
    assert run_on(project, agent(server), service(fields={"trace": "{{ none }}"})).code == 0
