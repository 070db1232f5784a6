import csv
import hashlib
import json

import pytest

from evalops.api.dataset import DatasetSpec
from evalops.cli.options import open_evidence
from evalops.datasets.versions import lock_version
from tests.project import evaluation, manifest

ROWS = [
    {"id": "007", "input": "=HYPERLINK(A1)", "expected": "-5", "risk": "critical", "tags": ["a,b", "c"], "team": "@qa"},
    {
        "id": "b",
        "input": "<r>退款\n</r>",
        "expected": "_x000D_\r",
        "context": {"plan": 1},
        "metadata": {"risk": "own", "n": 2},
    },
]


def write_lines(project, name, rows):
    project.write(name, "".join(json.dumps(row) + "\n" for row in rows))


def test_show_gives_the_card_the_counts_and_the_cases_as_harmless_text(project):
    card = {"purpose": "golden", "owner": "qa", "lineage": "tickets", "classification": "internal", "allowedUse": "CI"}
    rows = [*ROWS, {"input": "\x1b[2J", "scenario": "\x1b[31m"}]
    other = manifest("Dataset", "other", source={"file": "missing.csv"})
    project.write("eval.yaml", [manifest("Dataset", "cases", source={"inline": rows}, **card), other])
    assert "choose with --name" in project.cli("dataset", "show", "eval.yaml").err
    shown = project.cli("dataset", "show", "eval.yaml", "--name", "cases").out
    assert shown.startswith("3 cases, sha256:")
    for line in (*(f"{field}: {value}" for field, value in card.items()), "risk: medium 2, critical 1", "id: '007'"):
        assert f"  {line}\n" in shown
    assert "\x1b" not in shown
    assert not (project.folder / ".evalops").exists()


def test_a_bare_file_is_read_with_settings(project):
    project.write("a.tsv", "q\t1\n")
    ran = project.cli("dataset", "export", "a.tsv", "--set", "columns=ask,expected", "--set", "fields.input=ask")
    assert json.loads(ran.out) | {"id": ""} == {"id": "", "input": "q", "expected": "1"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["show", "none.csv"], "cannot read none.csv"),
        (["show", "a.jsonl", "--set", "sheets=A"], "did you mean sheet?"),
        (["show", "a.jsonl", "--set", "sheet=A"], "`sheet` is for xlsx files"),
        (["show", "cases@9"], "the store has no such cases"),
        (["show", "sha256:../../x"], "the store has no such cases"),
        (["export", "a.jsonl", "-o", "a.jsonl"], "is the source"),
        (["export", "a.jsonl", "-o", "a.pdf"], "set --format"),
        (["push", "."], "cannot read ."),
    ],
)
def test_mistakes_exit_2(project, arguments, words):
    write_lines(project, "a.jsonl", ROWS)
    ran = project.cli("dataset", *arguments)
    assert ran.code == 2
    assert words in ran.err


def test_diff_names_each_change(project):
    long = "the same start " * 20
    write_lines(project, "old.jsonl", [*ROWS, {"id": "c", "input": long + "before"}])
    write_lines(project, "new.jsonl", [{"id": "c", "input": long + "after", "risk": "low"}, ROWS[0], {"input": "new"}])
    ran = project.cli("dataset", "diff", "old.jsonl", "new.jsonl")
    assert ran.code == 1
    for words in (
        "changed c:",
        'before" -> …',
        'risk: "medium" -> "low"',
        "removed b:",
        "1 added, 1 removed, 1 changed",
    ):
        assert words in ran.out
    write_lines(project, "turned.jsonl", [{"id": "c", "input": long + "before"}, *ROWS])
    ran = project.cli("dataset", "diff", "old.jsonl", "turned.jsonl")
    assert (ran.code, ran.out) == (0, "the same cases, in another order\n")


def test_the_cases_behind_a_score_are_found_by_digest_and_by_version(project):
    manifests = evaluation([{"id": "a", "expected": "1", "output": "1"}])
    manifests[0]["spec"]["version"] = "1.0"
    digest = project.run(manifests).get("Dataset")["status"]["digest"]
    spec = DatasetSpec.model_validate(manifests[0]["spec"])
    lock_version(open_evidence(str(project.folder / ".evalops")), "cases", spec, digest)
    assert project.cli("dataset", "show", digest).out.startswith(f"1 case, {digest}\n  risk: medium 1")
    manifests[0]["spec"]["source"]["inline"][0]["expected"] = "2"
    project.write("eval.yaml", manifests)
    assert 'expected: "1" -> "2"' in project.cli("dataset", "diff", "cases@1.0", "eval.yaml").out


@pytest.mark.parametrize("name", ["out.jsonl", "out.xlsx"])
def test_an_export_reads_back_as_the_same_cases(project, name):
    write_lines(project, "a.jsonl", ROWS)
    assert project.cli("dataset", "export", "a.jsonl", "-o", name).code == 0
    assert project.cli("dataset", "diff", "a.jsonl", name).out == "the same cases\n"


def test_no_csv_cell_is_a_formula(project):
    write_lines(project, "a.jsonl", ROWS)
    project.cli("dataset", "export", "a.jsonl", "-o", "out.csv")
    with (project.folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        first, second = csv.DictReader(file)
    assert (first["input"], first["expected"], first["team"]) == ("'=HYPERLINK(A1)", "-5", "'@qa")
    assert second["input"] == ROWS[1]["input"]


def test_text_that_excel_would_cut_short_is_refused_and_no_file_is_left(project):
    write_lines(project, "a.jsonl", [{"id": "long", "input": "x" * 40_000}])
    assert "case 'long' does not fit in Excel" in project.cli("dataset", "export", "a.jsonl", "-o", "out.xlsx").err
    assert not (project.folder / "out.xlsx").exists()


def test_push_prints_the_files_own_digest(project):
    content = project.write("a.csv", "input\nq\n").read_bytes()
    for _ in range(2):
        assert project.cli("dataset", "push", "a.csv").out == f"sha256:{hashlib.sha256(content).hexdigest()}\n"


def test_an_export_replaces_a_file_only_when_forced(project):
    source = project.write("a.csv", "input,note\nq,kept\n")
    project.write("a.yaml", [manifest("Dataset", "cases", source={"file": "a.csv"})])
    refused = project.cli("dataset", "export", "a.yaml", "-o", "a.csv")
    assert (refused.code, "--force" in refused.err, source.read_text()) == (2, True, "input,note\nq,kept\n")
    assert project.cli("dataset", "export", "a.yaml", "-o", "a.csv", "--force").code == 0
    assert "id,input,note" in source.read_text()


def test_fields_fill_parts_of_a_trace(project):
    project.write("a.csv", 'input,sources,calls\nq,"[""d1""]","[""refund""]"\n')
    fields = {"trace.retrieved": "sources", "trace.toolCalls": "calls", "trace.state": "{{ {'paid': 1} }}"}
    project.write("a.yaml", [manifest("Dataset", "cases", source={"file": "a.csv"}, fields=fields)])
    trace = json.loads(project.cli("dataset", "export", "a.yaml").out)["trace"]
    assert (trace["retrieved"], trace["toolCalls"][0]["name"], trace["state"]) == (["d1"], "refund", {"paid": 1})
