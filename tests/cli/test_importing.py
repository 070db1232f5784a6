import json

import pytest
import yaml

from tests.project import manifest


def imported(project, path, *options):
    ran = project.cli("import", "promptfoo", path, "--name", "old", *options)
    assert ran.code == 0, ran.err
    return ran, [json.loads(line) for line in (project.folder / "old.cases.jsonl").read_text().splitlines()]


def write_tests(project, name, content):
    return project.write(name, yaml.safe_dump(content))


@pytest.mark.parametrize(
    ("assertion", "passing", "failing"),
    [
        ({"type": "equals", "value": 4}, "4", "4.0"),
        ({"type": "equals", "value": {"a": 1}}, '{ "a": 1 }', '{"a": 2}'),
        ({"type": "equals", "value": ["a", "b"]}, '["a", "b"]', "a"),
        ({"type": "contains", "value": "{{city}}"}, "in Paris", "in paris"),
        ({"type": "not-icontains", "value": "sorry"}, "fine", "SORRY"),
        ({"type": "contains-any", "value": 'a, "b,c"'}, "b,c", "b c"),
        ({"type": "icontains-all", "value": ["a", "b"]}, "B A", "A"),
        ({"type": "not-contains-all", "value": ["a", "b"]}, "a", "a b"),
        ({"type": "starts-with", "value": "1. (a)"}, "1. (a) yes", "x\n1. (a)"),
        ({"type": "regex", "value": r"\d{3}"}, "a123", "a12"),
        ({"type": "is-json"}, "[1]", "{a}"),
        ({"type": "is-json", "value": {"required": ["a"]}}, '{"a": 1}', "{}"),
    ],
)
def test_a_check_decides_as_its_assertion_did(project, assertion, passing, failing):
    tests = [{"vars": {"city": "Paris"}, "assert": [assertion], "providerOutput": text} for text in (passing, failing)]
    imported(project, write_tests(project, "tests.yaml", tests))
    run = manifest("EvalRun", "candidate", datasets=["old"], evaluators=["old"], target={"recorded": {}})
    project.run([run], "old.evalops.yaml")
    assert {row["output"]: row["outcome"] for row in project.results()} == {passing: "passed", failing: "failed"}


def test_a_configuration_brings_its_files_defaults_and_templates(project):
    project.write("more/a.csv", "city,__expected,__expected2,__description\nRome,Ciao: hi,latency(250),greets\n")
    config = {
        "prompts": ["Greet {{city}}"],
        "assertionTemplates": {"polite": {"type": "not-contains", "value": "no"}},
        "defaultTest": {"vars": {"tone": "warm"}, "assert": [{"type": "is-json"}]},
        "tests": [
            "file://more/*.csv",
            {"vars": {"city": ["Oslo", "Bern"]}, "assert": [{"$ref": "#/assertionTemplates/polite"}]},
        ],
    }
    _, rows = imported(project, write_tests(project, "promptfooconfig.yaml", config))
    assert [row["input"] for row in rows] == [{"tone": "warm", "city": city} for city in ("Rome", "Oslo", "Bern")]
    equals, quick = {"type": "equals", "value": "Ciao: hi"}, {"type": "cel", "value": "latency <= 0.25"}
    assert rows[0]["checks"] == [{"type": "json"}, equals, quick]
    assert rows[1]["checks"] == [{"type": "json"}, {"type": "contains", "value": "no", "negate": True}]


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ({"assert": [{"type": "python", "value": "True"}]}, "python 'True': it is code"),
        ({"assert": [{"type": "regex", "value": "(?=a)"}]}, "look-around"),
        ({"assert": [{"type": "equals", "value": "file://a.txt"}]}, "refers to a file"),
        ({"assert": [{"type": "equals", "value": "{{ missing }}"}]}, "cannot see missing"),
        ({"assert": [{"type": "equals", "value": "a", "transform": "output[0]"}]}, "transform"),
        ({"assert": [{"type": "assert-set", "threshold": 0.5, "assert": [{"type": "is-json"}]}]}, "assert-set"),
        ({"options": {"transform": "output.trim()"}}, "options.transform"),
        ({"vars": {"text": "file://long.txt"}}, "vars.text"),
    ],
)
def test_a_case_that_lacks_part_of_its_test_is_named_and_does_not_run(project, test, words):
    ran, (row,) = imported(project, write_tests(project, "tests.yaml", [test]))
    assert "tests.yaml, line 1: not carried over: " in ran.err
    assert words in ran.err
    assert row["state"] == "drafted"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"tests": "file://generate.py"}, "is no file of tests"),
        ({"tests": "file://tests.yaml"}, "a promptfoo test has"),
        (["file://tests.yaml"], "is no file of tests"),
        ({"tests": []}, "holds no cases"),
        ([{"assert": "is-json"}], "`assert` must be a list"),
    ],
)
def test_what_is_no_suite_is_refused(project, content, words):
    ran = project.cli("import", "promptfoo", write_tests(project, "tests.yaml", content))
    assert ran.code == 2
    assert words in ran.err


def test_promptfoos_own_examples(project, shared_data):
    ran, rows = imported(project, shared_data / "promptfoo/csv-metadata.tests.csv", "--partial")
    assert (len(rows), ran.err.count("not carried over: llm-rubric")) == (3, 3)
    assert rows[1]["checks"] == [{"type": "contains", "value": "quantum"}]
    assert rows[1]["tags"] == ["physics", "advanced,theory", "quantum"]
    assert "state" not in rows[1]
    ran = project.cli("import", "promptfoo", shared_data / "promptfoo/simple-test.tests.csv")
    assert "3 cases with 1 check" in ran.out
    assert ran.err.count("not carried over: javascript") == 2
