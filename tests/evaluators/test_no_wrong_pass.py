"""Answers, data and checks that look harmless, and must not pass."""

import json

import pytest
from aiohttp import web

from tests.project import evaluation, manifest
from tests.scripted_server import chat

NO_REFUND = {"type": "toolCalls", "value": ["refund"], "match": "none"}
HAS_42 = {"type": "contains", "value": "42"}
ASKED = {"role": "user", "content": "q"}


def outcome(project, check, **row):
    ran = project.run(evaluation([{"input": "q", **row}], checks=[check]))
    return "refused" if ran.code == 2 else project.results()[0]["outcome"]


@pytest.mark.parametrize(
    ("check", "row", "wanted"),
    [
        ({"type": "contains", "match": "none"}, {"expected": '["secret", "key"]', "output": "a key"}, "failed"),
        ({"type": "regex", "match": "any"}, {"expected": "[a-c]+", "output": "b"}, "passed"),
        ({"type": "toolCalls", "match": "none"}, {"expected": "a, b", "trace": {"toolCalls": ["a"]}}, "error"),
        ({"type": "cel", "value": "!output.contains('{{ expected }}')"}, {"output": "x"}, "refused"),
        ({"type": "jsonSchema", "value": {"require": ["a"]}}, {"output": "{}"}, "refused"),
        ({"type": "jsonSchema"}, {"expected": {"a": 1}, "output": "{}"}, "error"),
        ({"type": "contains", "value": None}, {"expected": "x", "output": "x"}, "refused"),
        (
            {"type": "fromCase"},
            {"checks": [{"type": "contains", "value": None}], "expected": "x", "output": "x"},
            "error",
        ),
        ({"type": "equals", "match": "exact"}, {"expected": ["a", "b"], "output": '["b", "a"]'}, "passed"),
        ({"type": "equals", "match": "exact"}, {"expected": ["a", "b"], "output": '["b", "a", "a"]'}, "failed"),
        ({"type": "contains", "match": "exact"}, {"expected": ["A", "C"], "output": "C, A."}, "passed"),
        ({"type": "contains", "match": "exact"}, {"expected": ["A", "C"], "output": "A, B, C"}, "failed"),
        (HAS_42, {"output": "1", "risk": "low", "severity": "Critical"}, "refused"),
        (HAS_42, {"output": "1", "metadata": {"risk": "critical"}}, "refused"),
    ],
)
def test_a_value_means_what_it_says(project, check, row, wanted):
    assert outcome(project, check, **row) == wanted


@pytest.mark.parametrize(
    "output",
    [
        "42?</think>\n41",
        "42?\n</think>41",
        "42\r\n</think>\r\n41",
        "<think>a</think>\n<think>42</think>41",
        "So <think>42</think> 41",
    ],
)
def test_reasoning_is_not_scored(project, output):
    assert outcome(project, HAS_42, output=output) == "failed"
    assert project.results()[0]["output"].endswith("41")


@pytest.mark.parametrize("output", ["42 ends at the </think> tag", "The tag <think> opens it, and 42 follows"])
def test_a_tag_that_is_only_mentioned_hides_nothing(project, output):
    assert outcome(project, HAS_42, output=output) == "passed"


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "parts": [{"type": "tool_call", "name": "refund"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "refund"}}]},
        {"role": "assistant", "content": [{"toolUse": {"name": "refund"}}]},
        {"role": "assistant", "content": [{"type": "tool-call", "toolName": "refund"}]},
        {"role": "tool", "tool_call_id": "1", "content": "refunded"},
    ],
)
def test_calls_in_a_form_that_is_not_read_are_unknown(project, message):
    assert outcome(project, NO_REFUND, trace=[ASKED, message], output="done") == "error"


@pytest.mark.parametrize(("last", "wanted"), [([{"type": "text", "text": "No."}], "failed"), (None, "error")])
def test_an_earlier_turn_is_not_the_answer(project, last, wanted):
    trace = [ASKED, {"role": "assistant", "content": "42"}, ASKED, {"role": "assistant", "content": last}]
    assert outcome(project, HAS_42, trace=trace) == wanted


def stream(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in [*events, {"type": "done"}])


@pytest.mark.parametrize(
    ("body", "service", "check", "wanted"),
    [
        (
            stream({"text": "ok", "trace": {"toolCalls": ["refund"]}}, {"trace": {"toolCalls": ["look"]}}),
            {"stream": True},
            NO_REFUND,
            "failed",
        ),
        (stream({"text": "41"}, {"type": "reasoning", "output": "42"}), {"stream": True}, HAS_42, "failed"),
        ('{"answer": "", "error": "timeout"}', {"fields": {"output": "{{ reply.answer }}"}}, {"type": "pii"}, "error"),
        (json.dumps(chat("") | {"error": "timeout"}), {}, {"type": "pii"}, "error"),
        ("<!DOCTYPE html><p>Sign in", {}, {"type": "pii"}, "error"),
        ('{ "output": "no", "debug": "42', {}, HAS_42, "error"),
    ],
)
def test_a_service_s_reply_is_read_whole(project, server, body, service, check, wanted):
    server.reply = lambda _: web.Response(text=body)
    target = {"service": {"provider": "llm", **service}}
    project.run([server.provider(protocol="http"), *evaluation([{"input": "q"}], checks=[check], target=target)])
    assert project.results()[0]["outcome"] == wanted


def leak(project, server, check, row):
    provider = server.provider(credential={"env": "THE_KEY"})
    project.run([provider, *evaluation([row], checks=[check], target={"model": {"provider": "llm", "name": "m"}})])
    return project.results()[0]["outcome"]


def test_removing_a_leaked_credential_does_not_hide_the_leak(project, server, monkeypatch):
    monkeypatch.setenv("THE_KEY", "sk-0123456789abcdef")
    assert leak(project, server, {"type": "pii"}, {"input": "sk-0123456789abcdef"}) == "failed"
    absent = {"type": "contains", "value": "sk-", "negate": True}
    assert leak(project, server, absent, {"input": "sk-0123456789abcdef"}) == "error"


def test_personal_data_in_any_turn_is_found(project, server, monkeypatch):
    monkeypatch.setenv("THE_KEY", "unused")
    assert (
        leak(project, server, {"type": "pii"}, {"turns": [{"input": "ann@example.com"}, {"input": "bye"}]}) == "failed"
    )


RIGHT = {"input": "q", "expected": "a", "output": "a", "scenario": "Question", "Team": "x"}


def test_a_critical_evaluator_that_applies_to_no_case_is_an_error(project):
    select = {"where": "case.scenario == 'question'"}
    idle = manifest("Evaluator", "safety", severity="critical", select=select, checks=[{"type": "pii"}])
    assert project.run([idle, *evaluation([RIGHT], evaluators=["check", "safety"])]).verdict["outcome"] == "error"


def test_a_mistyped_slice_or_risk_is_noticed(project):
    assert project.run(evaluation([RIGHT], rules=[{"min": 1, "by": "metadata.team"}])).verdict["outcome"] == "error"
    assert "High is no risk" in project.run(evaluation([RIGHT], select={"sample": {"rates": {"High": 1}}})).err
