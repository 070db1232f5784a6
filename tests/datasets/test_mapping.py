import pytest

from tests.datasets.files import cases, refusal, scanned, without_ids
from tests.project import evaluation, manifest


@pytest.mark.parametrize(
    ("row", "case"),
    [
        ({"Input": "q", "IDEAL": ["a"], "Risk Level": " High"}, {"input": "q", "expected": ["a"], "risk": "high"}),
        ({"input": "q", "target": 0, "severity": "critical"}, {"input": "q", "expected": 0, "risk": "critical"}),
        ({"input": "q", "expected": "a", "target": "b"}, {"input": "q", "expected": "a", "metadata": {"target": "b"}}),
        ({"input": "q", "metadata": '{"a": 1}', "b": 2, "c": None}, {"input": "q", "metadata": {"a": 1, "b": 2}}),
        ({"input": "q", "context": "a passage"}, {"input": "q", "context": {"text": "a passage"}}),
        ({"input": "q", "context": ["a", "b"]}, {"input": "q", "context": {"documents": ["a", "b"]}}),
        ({"input": "q", "tags": "a, b;a", "scenario": 7.0}, {"input": "q", "tags": ["a", "b"], "scenario": "7"}),
        ({"input": "q", "tags": "['a', 'b']"}, {"input": "q", "tags": ["a", "b"]}),
        ({"output": {"b": 1, "a": [True]}}, {"output": '{"a":[true],"b":1}'}),
        ({"output": "", "baseline_output": 4, "label": False}, {"output": "", "baselineOutput": "4", "label": False}),
        (
            {"turns": ["hi", {"input": "b", "expected": 1}]},
            {"turns": [{"input": "hi"}, {"input": "b", "expected": 1}]},
        ),
        (
            {"output": "a", "usage": {"prompt_tokens": 3, "completion_tokens": 0}, "latency": "1.5"},
            {"output": "a", "usage": {"inputTokens": 3, "outputTokens": 0}, "latency": 1.5},
        ),
        ({"input": "{{ 7 * 7 }}"}, {"input": "{{ 7 * 7 }}"}),
    ],
)
def test_columns_fill_fields_by_their_names(row, case):
    assert without_ids([row]) == [case]


def test_fields_take_columns_and_templates():
    fields = {"input": "QUESTION", "output": "{{ row['175b'].solution }}", "context.plan": "tier"}
    fields["risk"] = "{{ {'1': 'low', '2': 'high'}[row['severity'] | string] }}"
    (case,) = cases([{"question": "q", "175b": {"solution": "s"}, "tier": "gold", "severity": 2}], fields=fields)
    assert (case["input"], case["output"], case["context"], case["risk"]) == ("q", "s", {"plan": "gold"}, "high")


def test_a_column_mapped_to_expected_is_not_also_the_recorded_answer():
    assert without_ids([{"input": "q", "output": "a"}], fields={"expected": "output"}) == [
        {"input": "q", "expected": "a"}
    ]


def test_a_column_with_a_fields_name_can_be_kept_as_metadata():
    rows = [{"input": "q", "state": "Ohio"}]
    assert "fields: {metadata.state: state}" in refusal(rows)
    assert cases(rows, fields={"metadata.state": "state"})[0]["metadata"] == {"state": "Ohio"}


def test_some_rows_may_lack_a_mapped_column_but_not_all():
    fields = {"risk": "level"}
    assert cases([{"input": "a"}, {"input": "b", "level": "low"}], fields=fields)[1]["risk"] == "low"
    assert "fields.risk names the column 'level'" in refusal([{"input": "a", "lvl": "low"}], fields=fields)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"question": "q"}, "no input, turns or output. Its columns are 'question'"),
        ({"input": None, "expected": 1}, "the row has no input"),
        ({"input": "q", "severity": 3}, "risk (severity): 3 is not one of low, medium, high, critical. To translate"),
        ({"input": "q", "id": "first"}, "an earlier row has the id 'first'"),
        ({"input": "q", "id": ["a"]}, "id: this must be text"),
        ({"input": "q", "trial": 1}, "some rows have a trial and some have none"),
        ({"input": "q", "trial": 1.5}, "trial: this must be a whole number"),
        ({"input": "q", "latency": "fast"}, "latency: this must be a number of seconds"),
        ({"input": "q", "usage": {"prompt_tokens": -1}}, "prompt_tokens must be a number from 0 up"),
        ({"input": "q", "turns": [{"role": "user"}]}, "turns are a list of {input, expected}"),
        ({"input": "q", "checks": [{"type": "contains", "negated": True}]}, "did you mean negate?"),
        ({"input": "q", "Expected": 1, "EXPECTED": 2}, "could both be expected"),
        ("text", "a row is an object"),
    ],
)
def test_a_bad_row_is_named_with_its_line(row, words):
    message = refusal([{"id": "first", "input": "fine"}, row])
    assert message.startswith("cases.jsonl, line 2: ")
    assert words in message


def test_a_template_that_fails_names_its_field():
    assert "line 1: fields.input: template" in refusal([{"a": 1}], fields={"input": "{{ row.b }}"})


def test_a_missing_id_follows_the_question_and_not_its_place_or_answer():
    one, two = {"input": {"a": 1, "b": 2}, "expected": "x"}, {"input": "other"}
    first = [case["id"] for case in cases([one, two, one, one])]
    again = cases([two, {"expected": "x", "input": {"b": 2, "a": 1}, "output": "new", "risk": "low"}])
    assert first == [again[1]["id"], again[0]["id"], f"{first[0]}-2", f"{first[0]}-3"]
    assert cases([one | {"expected": "y"}])[0]["id"] != first[0]
    assert len({case["id"][:16] for case in cases([{"turns": ["a"]}, {"turns": ["b"]}])}) == 2


def test_a_repeated_id_is_found_among_many():
    rows = "".join(f'{{"id": {number}, "input": "q"}}\n' for number in range(40_000))
    assert scanned(rows)[0].cases == 40_000
    assert "line 40001: an earlier row has the id '7'" in refusal(rows + '{"id": "7", "input": "q"}')


def test_recorded_trials_are_one_case():
    rows = [{"input": question, "output": str(trial), "trial": trial} for trial in (0, 1) for question in "ab"]
    status, read = scanned(rows)
    assert (status.cases, len(read), read[0]["id"]) == (2, 4, read[2]["id"])
    named = {"id": "a", "input": "q", "trial": 0}
    assert "the id 'a' and trial 0" in refusal([named, named])
    assert "another risk or state" in refusal([named, named | {"trial": 1, "state": "quarantined"}])


def test_counts_are_bounded_and_add_up():
    rows = [{"input": n, "scenario": f"{n}" * 40, "tags": ["all"], "risk": "high"} for n in range(500)]
    status, _ = scanned([*rows, {"input": "q", "state": "retired"}])
    assert status.counts.risk == {"medium": 1, "high": 500}
    assert status.counts.state == {"approved": 500, "retired": 1}
    assert status.counts.tag == {"all": 500}
    assert (len(status.counts.scenario), sum(status.counts.scenario.values())) == (41, 500)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"fields": {"answer": "a"}}, "a case has no field 'answer'"),
        ({"encoding": "rot13"}, "is not an encoding"),
        ({"source": {"inline": [{"input": "x" * 140_000}]}}, "inline rows may take 128 KiB"),
        ({"source": {"inline": [{"input": "a"}, {"expected": "b"}]}}, "source.inline, row 2: the row has no input"),
    ],
)
def test_a_bad_dataset_is_refused_and_nothing_of_it_is_stored(project, spec, words):
    dataset = manifest("Dataset", "cases", **{"source": {"inline": [{"input": "q"}]}, **spec})
    ran = project.run([dataset, *evaluation([{}])[1:]])
    assert ran.code == 2
    assert words in ran.err
    assert not list(project.folder.rglob("*.zst"))
