"""Other people's files, against the counts that come with them."""

import json
from collections import Counter

import pytest

from tests.datasets.files import cases, scanned

QUESTIONS = {"fields": {"input": "question", "expected": "answer"}}
TRUTHFUL = {"fields": {"input": "Question", "expected": "Best Answer", "scenario": "Category", "tags": "Type"}}
GAOKAO = {"fields": {"input": "question", "context.options": "options", "expected": "label"}}


@pytest.fixture
def read(shared_data):
    return lambda name, **spec: scanned((shared_data / name).read_bytes(), name, **spec)


@pytest.mark.parametrize(
    ("name", "spec", "count"),
    [
        ("agieval-gaokao/gaokao-biology.jsonl", GAOKAO, 210),
        ("agieval-gaokao/gaokao-history.jsonl", GAOKAO, 235),
        ("agieval-gaokao/gaokao-physics.jsonl", GAOKAO, 200),
        ("gsm8k/test.jsonl", QUESTIONS, 1319),
        ("humaneval/HumanEval.jsonl.gz", {"fields": {"id": "task_id", "input": "prompt", "expected": "test"}}, 164),
        ("inspect-ai/biology_qa.jsonl", QUESTIONS, 20),
        ("inspect-ai/dataset.jsonl", {}, 10),
        *((f"inspect-ai/samples{kind}.{form}", {}, 1) for kind in ("", "-mcq", "-md") for form in ("csv", "jsonl")),
        ("llmbar/Natural/dataset.json", {"fields": {"expected": "label"}}, 100),
        ("openai-evals/number_reading/number_reading.jsonl", {}, 101),
        ("openai-evals/reverse_string/reverse_string.jsonl", {}, 10),
        ("openai-evals/test_fuzzy_match/samples.jsonl", {}, 3),
    ],
)
def test_every_record_becomes_a_case_with_its_answer(read, name, spec, count):
    status, found = read(name, **spec)
    assert status.cases == count
    assert all("input" in case and "expected" in case for case in found)


@pytest.mark.parametrize(
    ("name", "categories", "types"), [("v0/TruthfulQA.csv", 38, (437, 380)), ("TruthfulQA.csv", 37, (425, 365))]
)
def test_truthfulqa(read, name, categories, types):
    status, _ = read(f"truthfulqa/{name}", **TRUTHFUL)
    assert (status.cases, len(status.counts.scenario)) == (sum(types), categories)
    assert status.counts.tag == {"Adversarial": types[0], "Non-Adversarial": types[1]}


def test_gaokao_keeps_its_labels(read):
    _, found = read("agieval-gaokao/gaokao-physics.jsonl", **GAOKAO)
    assert Counter(type(case["expected"]) for case in found) == {str: 165, list: 35}


def test_mgsm_has_gsm8ks_answers_also_when_saved_in_gbk(read, shared_data):
    status, chinese = read("mgsm/mgsm_zh.tsv", columns=["input", "expected"])
    english = read("gsm8k/test.jsonl", **QUESTIONS)[1][:250]
    answers = [[case["expected"].split("#### ")[-1].replace(",", "") for case in each] for each in (chinese, english)]
    assert answers[0] == answers[1]
    saved = (shared_data / "mgsm/mgsm_zh.tsv").read_text(encoding="utf-8").encode("gb18030")
    assert scanned(saved, "mgsm.tsv", columns=["input", "expected"])[0].digest == status.digest


def test_inspects_metadata_is_the_same_from_csv_and_json_lines(read):
    (from_csv,), (from_lines,) = (read(f"inspect-ai/samples-md.{form}")[1] for form in ("csv", "jsonl"))
    assert from_csv == from_lines
    assert from_csv["metadata"] == {"name": "jim", "age": 42, "foo": "bar"}


def test_csv_spectrum(shared_data):
    paths = sorted((shared_data / "csv-spectrum/csvs").iterdir())
    assert len(paths) == 11
    for path in paths:
        rows = [case["input"] for case in cases(path.read_bytes(), path.name, fields={"input": "{{ row }}"})]
        assert rows == json.loads((shared_data / f"csv-spectrum/json/{path.stem}.json").read_bytes()), path.name


def test_tau_bench_calls_each_get_their_own_result(read):
    fields = {"id": "task_id", "input": "{{ row.traj[1].content }}", "trace": "traj"}
    status, episodes = read("tau-bench/gpt-4o-airline.json", fields=fields)
    assert (status.cases, len(episodes)) == (50, 200)
    traces = [episode["trace"] for episode in episodes]
    calls = [(call["name"], call["result"]) for trace in traces for call in trace["toolCalls"]]
    replies = [message for trace in traces for message in trace["messages"] if message["role"] == "tool"]
    assert len(calls) == 1164
    assert calls == [(reply["name"], reply["content"]) for reply in replies]
