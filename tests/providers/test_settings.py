import asyncio
import time

import pytest

from tests.project import evaluation, manifest
from tests.scripted_server import ScriptedServer, chat, refuse
from tests.targets.live import HELLO, echoes, ending, model, only, run_on


def test_nothing_is_sent_that_the_user_did_not_set(project, server):
    run_on(project, server.provider())
    (call,) = server.calls
    assert call.body == {"model": "small", "messages": [{"role": "user", "content": "hello"}]}
    assert (call.request.path_qs, call.request.headers.get("Authorization")) == ("/v1/chat/completions", None)


@pytest.mark.parametrize(
    ("credential", "sent"),
    [
        ({}, {"Authorization": "Bearer the-key"}),
        ({"header": "api-key"}, {"api-key": "the-key"}),
        ({"prefix": "Token"}, {"Authorization": "Token the-key"}),
        ({"prefix": ""}, {"Authorization": "the-key"}),
    ],
)
def test_credential_headers_and_query(project, server, monkeypatch, credential, sent):
    monkeypatch.setenv("KEY", "the-key\n")
    settings = {"headers": {"X-Team": "a"}, "query": {"api-version": "2024-10-21"}}
    assert run_on(project, server.provider(credential={"env": "KEY", **credential}, **settings)).code == 0
    request = server.calls[0].request
    assert {name: value for name, value in request.headers.items() if "the-key" in value} == sent
    assert (request.headers["X-Team"], request.path_qs) == ("a", "/v1/chat/completions?api-version=2024-10-21")


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ({"credential": {"env": "NOT_SET_ANYWHERE"}}, "set the variable NOT_SET_ANYWHERE"),
        ({"headers": {"Authorization": "Bearer x"}}, "use credential"),
        ({"headers": {"X-A": "b\r\nX-C: d"}}, "one line"),
        ({"protocol": "http"}, "a model needs openai or anthropic"),
        ({"protocol": "anthropic"}, "max_tokens: 1024"),
        ({"url": "http://127.0.0.1:port/v1"}, "spec.url"),
        ({"tls": {"ca": {"configMapKeyRef": {"name": "ca", "key": "ca.crt"}}}}, "https://"),
    ],
)
def test_a_mistake_is_refused_before_any_call(project, server, spec, advice):
    ran = run_on(project, server.provider(**spec))
    assert (ran.code, server.calls) == (2, [])
    assert advice in ran.err


@pytest.mark.parametrize(
    ("prices", "usage", "code"), [(["small"], (1000, 500), 0), (["other"], (1000, 500), 3), (["small"], None, 3)]
)
def test_cost_without_a_price_or_usage_is_unknown(project, server, prices, usage, code):
    server.replies(chat("hello", usage=usage))
    provider = server.provider(prices={name: {"input": 1, "output": 4} for name in prices})
    ran = run_on(project, provider, rules=[{"metric": "cost", "max": 1}])
    assert ran.code == code
    assert ran.status["summary"]["metrics"].get("cost") == (None if code else pytest.approx(0.003))


def test_waiting_for_a_limit_is_neither_latency_nor_time_out(project, server):
    async def reply(call):
        await asyncio.sleep(0.05)
        return chat(call.prompt)

    server.reply = reply
    provider = server.provider(limits={"concurrency": 1})
    started = time.monotonic()
    assert run_on(project, provider, rows=echoes(48), execution={"caseTimeout": "2s", "concurrency": 48}).code == 0
    elapsed, latencies = time.monotonic() - started, [result["latency"] for result in project.results()]
    assert server.calls[-1].at - server.calls[0].at >= 2.3
    assert min(latencies) > 0.045
    assert sum(latencies) < elapsed


@pytest.mark.parametrize("limits", [{"requestsPerMinute": 1200}, {"tokensPerMinute": 1_200_000}])
def test_rates_are_kept(project, server, limits):
    server.reply = lambda call: chat(call.prompt, usage=(100, 900))
    started = time.monotonic()  # not the first call's arrival, which a busy machine delays
    assert run_on(project, server.provider(limits=limits), rows=echoes(22), execution={"concurrency": 2}).code == 0
    assert server.calls[-1].at - started >= 0.95


@pytest.mark.parametrize("exempt", [False, True])
def test_proxy_variables(project, server, monkeypatch, exempt):
    with ScriptedServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1" if exempt else "")
        assert run_on(project, server.provider()).code == 0
    assert (len(server.calls), len(proxy.calls)) == ((1, 0) if exempt else (0, 1))


def test_the_cache_keeps_each_trial_and_passes_no_gate(project, server):
    server.reply = lambda call: chat(f"hello {len(server.calls)}")

    def outputs(target, *options):
        ran = run_on(project, server.provider(), target, HELLO, *options, repeats=3, checks=[{"type": "contains"}])
        assert ran.code == (1 if options else 0), ending(ran)
        return {result["trial"]: (result["output"], result["latency"]) for result in project.results()}

    first = outputs(model(), "--cache")
    assert len({output for output, _ in first.values()}) == 3
    assert outputs(model(), "--cache") == first
    assert len(server.calls) == 3
    outputs(model(parameters={"temperature": 0}), "--cache")
    outputs(model())
    assert len(server.calls) == 9


@pytest.mark.parametrize("bad", [refuse(400), b"<html>"])
def test_the_cache_keeps_no_failure(project, server, bad):
    server.replies(bad, chat("hello"))
    for outcome in ("error", "passed"):
        run_on(project, server.provider(), model(), HELLO, "--cache")
        assert only(project)["outcome"] == outcome


def test_the_cache_keeps_a_judges_reply_to_each_trial(project, server):
    judge = manifest("Evaluator", "judge", judge={"provider": "llm", "model": "big", "rubric": "Is it polite?"})
    manifests = [server.provider(), judge, *evaluation(HELLO, target=model(), evaluators=["judge"], repeats=3)]
    for _ in range(2):
        project.run(manifests, "--cache", "--set", "execution.concurrency=1")
        assert [call.body["model"] for call in server.calls] == ["small", "big"] * 3
