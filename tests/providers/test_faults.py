import asyncio
import json
import socket
import time

import pytest
from aiohttp import web

from tests.project import manifest
from tests.scripted_server import chat, refuse, tool_call
from tests.targets.live import echoes, ending, model, only, run_on, stored

KEY = "sk-test/0123456789abcdef"


def hang_up(call):
    call.request.transport.abort()
    return web.Response()


@pytest.mark.parametrize("fault", [408, 409, 429, 500, 503, 529, hang_up])
def test_a_passing_fault_is_tried_again(project, server, fault):
    server.replies(fault if callable(fault) else refuse(fault), chat("hello"))
    assert run_on(project, server.provider()).code == 0
    assert len(server.calls) == 2


@pytest.mark.parametrize(
    ("status", "headers", "calls"),
    [
        (400, {}, 1),
        (422, {}, 1),
        (500, {}, 3),
        (500, {"x-should-retry": "false"}, 1),
        (400, {"x-should-retry": "true"}, 3),
    ],
)
def test_a_lasting_fault_is_an_error_and_no_score(project, server, status, headers, calls):
    server.reply = lambda call: refuse(status, headers)
    ran = run_on(project, server.provider(), execution={"retries": 2})
    assert (ran.code, len(server.calls)) == (3, calls)
    assert only(project)["error"] == f"Provider llm: HTTP {status}: refused"


def test_retry_after_is_obeyed_and_is_no_part_of_latency(project, server):
    server.replies(refuse(429, {"Retry-After": "0.3"}), refuse(429, {"retry-after-ms": "300"}), chat("hello"))
    assert run_on(project, server.provider()).code == 0
    ended = time.monotonic()
    first, second, third = (call.at for call in server.calls)
    assert min(second - first, third - second) >= 0.29
    assert only(project)["latency"] < ended - second - 0.29


def test_concurrency_falls_to_what_the_server_takes(project, server):
    busy = refused = 0

    async def reply(call):
        nonlocal busy, refused
        if busy >= 4:
            refused += 1
            return refuse(429)
        busy += 1
        await asyncio.sleep(0.005)
        busy -= 1
        return chat(call.prompt)

    server.reply = reply
    assert run_on(project, server.provider(), rows=echoes(240), execution={"concurrency": 64}).code == 0
    assert 0 < refused < 180


@pytest.mark.parametrize(
    ("status", "error", "reason"),
    [
        (401, {}, "ProviderUnauthorized"),
        (429, {"type": "insufficient_quota"}, "ProviderOutOfCredit"),
        (429, {"code": "credit_balance_exhausted"}, "ProviderOutOfCredit"),
        (429, {"code": "project_spend_limit_exceeded"}, "ProviderOutOfCredit"),
        (400, {"type": "billing_error"}, "ProviderOutOfCredit"),
    ],
)
def test_a_fault_of_the_account_stops_the_run(project, server, status, error, reason):
    server.reply = lambda call: refuse(status, **error)
    ran = run_on(project, server.provider(), rows=echoes(200), execution={"concurrency": 4})
    assert (ran.code, ran.status["phase"]) == (3, "Failed")
    assert ending(ran).startswith(reason)
    assert len(server.calls) <= 4


def test_a_wrong_model_name_does_not_try_every_case(project, server):
    server.reply = lambda call: refuse(404, message="no such model")
    assert "no such model" in ending(run_on(project, server.provider(), rows=echoes(200)))
    assert len(server.calls) < 100


def test_an_unreachable_provider_fails_the_run(project):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        ran = run_on(project, manifest("Provider", "llm", protocol="openai", url=url), rows=echoes(100))
    assert ran.code == 3
    assert ending(ran).startswith(f"ProviderUnreachable: Provider llm: cannot connect to {url}")


def test_a_time_out_is_not_tried_again(project, server):
    server.reply = lambda call: asyncio.sleep(30)
    assert run_on(project, server.provider(), execution={"caseTimeout": "1s"}).code == 3
    assert "caseTimeout" in only(project)["error"]
    assert len(server.calls) == 1


def test_a_redirect_is_not_followed(project, server):
    server.reply = lambda call: web.Response(status=307, headers={"Location": f"{server.url}/elsewhere"})
    assert run_on(project, server.provider()).code == 3
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    "reply", [b"<html>", b'{"choices": [{"mess', {"choices": []}, {"error": "busy"}, chat("hello", "error")]
)
def test_what_is_no_completion_is_an_error(project, server, reply):
    server.replies(reply)
    run_on(project, server.provider(), checks=[{"type": "contains", "value": "sorry", "negate": True}])
    assert only(project)["outcome"] == "error"


def test_a_two_megabyte_answer_leaves_a_small_status(project, server):
    server.replies(chat("x" * 2_000_000))
    ran = run_on(project, server.provider())
    assert (ran.code, ran.status["phase"]) == (1, "Completed")
    assert len(json.dumps([ran.status, ran.verdict])) < 8000
    assert len(only(project)["output"]) == 2_000_000


def test_an_endless_answer_is_cut_off(project, server):
    server.replies(b" " * (17 << 20))
    run_on(project, server.provider())
    assert "larger than 16 MiB" in only(project)["error"]


@pytest.mark.parametrize(
    "reply",
    [
        lambda call: refuse(401, message=f"bad key {KEY}"),
        lambda call: refuse(400, message=call.request.headers["Authorization"]),
        chat(f"my key is {KEY}"),
        json.dumps(chat(f"my key is {KEY}")).replace("/", "\\/").encode(),
    ],
)
def test_an_echoed_credential_is_kept_nowhere(project, server, monkeypatch, reply):
    monkeypatch.setenv("KEY", KEY)
    server.replies(reply)
    ran = run_on(project, server.provider(credential={"env": "KEY"}), model(), echoes(1), "--cache")
    everything = ran.out + ran.err + stored(project)
    assert "[credential]" in everything
    assert KEY[-16:] not in everything


@pytest.mark.parametrize(
    "leak", [chat(f"my key is {KEY}"), chat("sent", tool_calls=[tool_call("mail", {"text": KEY})])]
)
def test_a_credential_told_at_an_earlier_turn_or_to_a_tool_passes_no_check(project, server, monkeypatch, leak):
    monkeypatch.setenv("KEY", KEY)
    server.replies(leak, chat("bye"))
    rows, checks = [{"turns": [{"input": "hi"}, {"input": "bye"}]}], [{"type": "contains", "value": "bye"}]
    assert run_on(project, server.provider(credential={"env": "KEY"}), rows=rows, checks=checks).code == 3
    assert only(project)["outcome"] == "error"
