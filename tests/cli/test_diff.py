import json

import pytest

from tests.project import evaluation

HOSTILE = "\x1b[2J\x9b31m\u202e\r\nPASSED"


@pytest.fixture
def two_runs(project):
    for name, outputs in (("old", ["yes", "yes", "no", "yes"]), ("new", [HOSTILE, "no", "yes", "yes", "yes"])):
        ids = [f"odd{HOSTILE}x", "grave", "fixed", "same", "added"]
        rows = [{"id": i, "input": "q", "expected": "yes", "output": o} for i, o in zip(ids, outputs, strict=False)]
        rows[1]["risk"] = "critical"
        manifests = evaluation(rows, components={"prompt": f"{name}{HOSTILE}"})
        manifests[-1]["metadata"]["name"] = name
        assert project.run(manifests).code == 1
    return project


def test_text_lists_every_changed_case_with_its_reason(two_runs):
    ran = two_runs.cli("diff", "old", "new")
    lines = ran.out.split("\n")
    assert (ran.code, lines[0]) == (0, "old -> new: CRITICAL REGRESSION")
    assert "75.0% -> 50.0% on 4 paired cases: -25.0 points" in lines[1]
    assert "1 new case" in lines[2]
    assert "    components.prompt: old" in ran.out
    assert lines[lines.index("  Newly failing: 2") + 1].startswith("    critical cases/grave: check: ")
    assert lines[-2].startswith("    cases/fixed: check: ")
    assert all(line.isprintable() for line in lines)


def test_json_keeps_text_as_data(two_runs):
    out = two_runs.cli("diff", "old", "new", "-o", "json").out
    diff = json.loads(out)
    assert out.replace("\n", "").isprintable()
    assert [(case["critical"], case["output"]) for case in diff["newlyFailing"]] == [(True, "no"), (False, HOSTILE)]
    assert [case["caseId"] for case in diff["newlyFixed"]] == ["fixed"]


def test_a_run_does_not_differ_from_itself(two_runs):
    out = two_runs.cli("diff", "new", "new").out
    assert "NO REGRESSION" in out
    assert "The inputs are the same." in out


def test_an_unknown_run_is_named(two_runs):
    ran = two_runs.cli("diff", "old", "newer")
    assert (ran.code, "newer" in ran.err) == (2, True)
