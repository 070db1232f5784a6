"""`format: otlp`."""

import json
import random

import pytest

from tests.project import evaluation, manifest
from tests.traces.exports import exchange, request, span, tool

PUBLIC = {
    "otlp-genai/tempo_export_with_batches.json": (86, ["helm_list_releases"], 4648, 129),
    "otlp-openinference/rag_earnings_agent.json": (18, [], 629, 19),
    "genai-spans/pydantic_ai_live_spans.json": (4, ["get_weather"], 1251, 78),
    "genai-spans/openai_agents_genai_live_spans.json": (
        17,
        ["ask_research_specialist", "lookup_stock_price", "ask_math_specialist", *["multiply_numbers"] * 2],
        1870,
        253,
    ),
}


def exported(project, path):
    return project.cli("dataset", "export", path, "--set", "format=otlp")


def cases(project, *exports):
    ran = exported(project, project.write("traces.jsonl", "\n".join(map(json.dumps, exports))))
    assert ran.code == 0, ran.err
    return [json.loads(line) for line in ran.out.splitlines()]


def chat(number, parent, tokens=None, asks=None, said=None, **more):
    parts = [{"type": "tool_call", "id": "c", "name": asks, "arguments": {"n": 1}}] if asks else []
    parts += [{"type": "text", "content": said}] if said else []
    attributes = {"gen_ai.operation.name": "chat"}
    attributes |= {"gen_ai.usage.input_tokens": tokens} if tokens else {}
    attributes |= {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}])} if parts else {}
    return span(1, number, attributes, parent, **more)


@pytest.mark.parametrize("name", PUBLIC)
def test_real_traces_give_their_published_figures(project, shared_data, name):
    (case,) = map(json.loads, exported(project, shared_data / name).out.splitlines())
    calls, usage = [call["name"] for call in case["trace"]["toolCalls"]], case["usage"]
    assert (case["metadata"]["spans"], calls, usage["inputTokens"], usage["outputTokens"]) == PUBLIC[name]
    assert case["input"]
    assert case["output"] == case["trace"]["messages"][-1]["content"]
    assert len(case["trace"].get("retrieved", ())) == (3 if "rag" in name else 0)


def test_order_and_repeats_change_nothing(project, shared_data):
    spans = json.loads((shared_data / "genai-spans/openai_agents_genai_live_spans.json").read_text())
    assert cases(project, *random.Random(8).sample(spans * 2, 2 * len(spans))) == cases(project, *spans)


def test_a_file_with_no_model_in_it_says_so(project, shared_data):
    ran = exported(project, shared_data / "otlp-spec/trace.json")
    assert (ran.code, "holds 1 trace, and no span has gen_ai" in ran.err) == (2, True)


def test_the_root_speaks_before_the_model(project):
    (case,) = cases(project, request(exchange(1, "asked", "polished", took=2.5), chat(2, 1, said="raw")))
    assert (case["input"], case["output"], case["latency"]) == ("asked", "polished", 2.5)


@pytest.mark.parametrize(
    ("spans", "tokens"),
    [
        ([exchange(1, attributes={"gen_ai.usage.input_tokens": 30}), chat(2, 1, 10), chat(3, 1, 20)], 30),
        ([exchange(1), chat(2, 1, 10), chat(3, 2, 10), tool(1, 4, "ask", parent=3), chat(5, 4, 7)], 17),
        ([exchange(1), chat(2, 1, 10), chat(3, 1)], None),
        ([exchange(1), chat(2, 3, 10), chat(3, 2, 10)], 10),
    ],
    ids=["an agent's total", "a call inside a tool", "a call with no usage", "a cycle"],
)
def test_usage_is_counted_once_or_is_unknown(project, spans, tokens):
    assert cases(project, request(*spans))[0].get("usage", {}).get("inputTokens") == tokens


def test_what_was_not_recorded_cannot_pass(project):
    def outcome(check, *spans):
        project.write("traces.json", json.dumps(request(*spans)))
        dataset = manifest("Dataset", "cases", source={"file": "traces.json"}, format="otlp")
        return project.run([dataset, *evaluation([], [check])[1:]]).verdict["outcome"]

    no_refund = {"type": "toolCalls", "value": ["refund"], "match": "none"}
    assert outcome(no_refund, exchange(1), chat(2, 1, said="fine")) == "passed"
    assert outcome(no_refund, exchange(1), chat(2, 1, asks="refund")) == "blocked"
    assert outcome(no_refund, exchange(1), chat(2, 1)) == "error"
    crashed = span(1, 1, {"input.value": "hello"}, status={"code": 2})
    assert outcome({"type": "contains", "value": "fine"}, crashed, chat(2, 1, said="fine")) == "error"


@pytest.mark.parametrize(
    ("export", "message"),
    [
        ({"input": "a"}, "line 1: this is no export of traces"),
        (request(exchange(1) | {"traceId": "12"}), "lacks a valid traceId"),
        ({"resourceSpans": [{"scopeSpans": 3}]}, "resourceSpans[0].scopeSpans"),
    ],
)
def test_mistakes_are_named(project, export, message):
    ran = exported(project, project.write("traces.json", json.dumps(export)))
    assert (ran.code, message in ran.err) == (2, True), ran.err


def test_an_export_with_no_format_is_recognised(project):
    ran = project.cli("dataset", "show", project.write("traces.json", json.dumps(request(exchange(1)))))
    assert "format to otlp" in ran.err


CALL = {"type": "tool_use", "id": "1", "name": "erase", "input": {}}
FAILED = {"status": {"code": 2}}


def replying(operation, *content):
    messages = json.dumps([{"role": "assistant", "content": list(content)}])
    return {"gen_ai.operation.name": operation, "gen_ai.output.messages": messages}


@pytest.mark.parametrize(
    ("spans", "names"),
    [
        ([chat(2, 1, said="ok")], []),
        (
            [
                span(1, 3, {"gen_ai.operation.name": "chat", "gen_ai.output.messages": '[{"ro'}, 1),
                chat(2, 1, said="ok"),
            ],
            None,
        ),
        ([span(1, 2, {"openinference.span.kind": "AGENT"}, 1)], None),
        ([span(1, 2, replying("chat", {"type": "text", "text": "ok"}, {"type": "mcp_tool_use"}), 1)], None),
        ([span(1, 2, replying("chat", CALL), 1)], ["erase"]),
        ([span(1, 2, replying("invoke_agent", CALL), 1)], ["erase"]),
        ([span(1, 2, replying("invoke_agent", CALL), 1), tool(1, 3, "erase", parent=2)], ["erase"]),
        ([chat(2, 1, said="ok"), span(1, 3, {"gen_ai.tool.name": "erase"}, 1)], ["erase"]),
    ],
)
def test_no_call_is_claimed_only_where_every_reply_shows_none(project, spans, names):
    (case,) = cases(project, request(exchange(1), *spans))
    calls = case["trace"].get("toolCalls")
    assert (calls and [call["name"] for call in calls]) == names


def test_content_blocks_give_their_text(project):
    (case,) = cases(project, request(span(1, 1, replying("chat", {"type": "text", "text": "ok"}, CALL))))
    assert case["output"] == "ok"


@pytest.mark.parametrize(
    "spans",
    [
        [span(1, 1), chat(2, 1, said="fine", ago=9), chat(3, 1, **FAILED)],
        [span(1, 1), chat(2, 1, said="fine", ago=9), chat(3, 1)],
        [chat(2, 1, said="fine")],
        [span(1, 1, {"evalops.scenario": "refund"}, **FAILED), span(2, 1, **FAILED)],
    ],
)
def test_a_request_that_got_no_answer_is_a_case_with_none(project, spans):
    (case,) = cases(project, request(*spans))
    assert ("output" in case, "messages" in case.get("trace", {})) == (False, False)


def test_an_earlier_reply_does_not_answer_the_last_question(project):
    said = [{"role": role, "content": "fine"} for role in ("user", "assistant", "user")]
    rows = [{"id": "a", "input": "q", "trace": {"messages": said}}]
    assert project.run(evaluation(rows, [{"type": "contains", "value": "fine"}])).verdict["outcome"] != "passed"
