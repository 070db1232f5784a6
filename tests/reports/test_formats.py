import csv
import json
import re
import shutil
from xml.etree import ElementTree

import pyarrow.parquet
import pytest
import zstandard
from markdown_it import MarkdownIt
from statsmodels.stats.proportion import proportion_confint

from tests.project import evaluation, manifest
from tests.reports.runs import FORMULA, HOSTILE, folder_of, named, row, run_in, two_runs


@pytest.fixture
def runs(project):
    return run_in(project, *two_runs())


def report(project, form, run="new", *options):
    ran = project.cli("report", run, "--format", form, *options)
    assert (ran.code, ran.err) == (0, "")
    return ran.out


def embedded(html):
    return json.loads(re.search(r'id="data">(.*?)</script>', html)[1])


def test_json_has_the_verdict_and_what_led_to_it(runs):
    found = json.loads(report(runs, "json"))
    assert (found["standing"], found["mayBePromoted"], found["task"]) == ("blocked", False, "refunds")
    counts = {"all": 124, "failed": 3, "critical": 1, "error": 1, "newlyFailing": 3, "newlyFixed": 1, "passed": 120}
    assert found["counts"] == counts
    assert "components.prompt" in [change["what"] for change in found["comparison"]["changes"]]
    (scenarios,) = (chart["slices"] for chart in found["slices"] if chart["by"] == "scenario")
    assert [(part["name"], round(part["change"], 2)) for part in scenarios[:2]] == [(HOSTILE, -1), ("refund", -0.33)]
    rules = {rule["name"]: rule["interval"] for rule in found["gates"][0]["rules"]}
    drop = found["comparison"]["drop"]
    assert (rules["rule-1"]["of"], rules["rule-1"]["high"]) == ("drop", pytest.approx(drop["high"]))
    assert rules["rule-1"]["low"] < drop["low"]  # the case with no answer may also have gone well


def test_a_rule_has_the_interval_of_its_own_cases(project):
    rows = [
        row(f"c{n}", "yes" if n % 4 else "no", risk="high" if n < 40 else "low", scenario=f"s{n % 2}")
        for n in range(90)
    ]
    run_in(project, named("new", rows, rules=[{"min": 0.1, "where": "case.risk == 'high'", "by": "scenario"}]))
    interval = json.loads(report(project, "json"))["gates"][0]["rules"][0]["interval"]
    assert (interval["low"], interval["high"]) == pytest.approx(proportion_confint(10, 20, method="wilson"))


def test_failures_that_differ_only_in_particulars_are_one_cause(project):
    rows = [row(f"c{n}", f"A: {n}.5", expected=1000 * n) for n in range(9)] + [
        row(f"d{n}", f"it's {n}", expected=1) for n in range(4)
    ]
    run_in(project, named("new", rows, checks=[{"type": "number", "extract": "A: (.*)"}]))
    assert [cluster["results"] for cluster in json.loads(report(project, "json"))["clusters"]] == [9, 4]


@pytest.mark.parametrize("form", ["html", "markdown", "junit", "json"])
def test_no_format_can_act_on_a_terminal(runs, form):
    assert re.sub("[\n\ufe0f]", "", report(runs, form)).isprintable()


def test_markdown_leads_with_the_verdict_and_keeps_text_as_text(runs):
    text = report(runs, "markdown")
    assert text.startswith("## ❌ Blocked: `new`\n")
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    spans = [span for block in blocks for span in block.children or ()]
    assert {span.type for span in spans} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert any("<script>" in span.content for span in spans)
    assert not [span for span in spans if span.type == "text" and re.search("script|someone|退款", span.content)]


def test_markdown_fits_in_a_comment_whatever_the_gates(project):
    rules = [{"name": f"r{n}-{'x' * 50}", "metric": "passRate", "min": 1, "by": "scenario"} for n in range(32)]
    gates = [manifest("Gate", f"gate-{n}", rules=rules) for n in range(16)]
    project.run([*gates, *evaluation([row("a", "no", scenario="长" * 99)], gates=[f"gate-{n}" for n in range(16)])])
    text = report(project, "markdown", "candidate")
    assert 50_000 < len(text.encode()) < 65_536
    assert "The rest is left out" in text


def red_tests(xml):
    root = ElementTree.fromstring(xml)
    for group in (root, *root):
        counted = [len(group.findall(f".//{tag}")) for tag in ("testcase", "failure", "error", "skipped")]
        assert [int(group.get(name)) for name in ("tests", "failures", "errors", "skipped")] == counted
    return [test.get("name") for test in root.iter("testcase") if {"failure", "error"} & {each.tag for each in test}]


@pytest.mark.parametrize(
    "options",
    [
        {"rules": [{"min": 1, "minCases": 5}]},
        {"rules": [{"max": 0.5, "action": "requireApproval"}]},
        {"select": {"limit": 1}},
        {"gates": []},
    ],
)
def test_junit_is_red_for_a_run_that_may_not_be_promoted_though_every_case_passed(project, options):
    run_in(project, named("new", [row("a"), row("b")], **options))
    assert red_tests(report(project, "junit"))[0] == "may be promoted"


def test_junit_is_green_only_once_the_gates_have_passed(runs):
    assert red_tests(passed := report(runs, "junit", "old")) == []
    assert "failed, which the gates allow" in passed
    assert {"CriticalFailures", "rule-0", "grave", "茶壶", "bare"} < set(red_tests(report(runs, "junit")))
    for name in ("ending.json", "conclusion.json"):
        (folder_of(runs, "old") / name).unlink()
    assert "may be promoted" in red_tests(report(runs, "junit", "old"))
    assert "Not finished" in report(runs, "markdown", "old")


def test_csv_and_parquet_hold_the_same_results_and_no_formula(runs):
    for name in ("out.csv", "out.parquet"):
        assert runs.cli("results", "new", "--failed", "-o", name).code == 0
    with (runs.folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    table = pyarrow.parquet.read_table(runs.folder / "out.parquet").to_pylist()
    lines = runs.results("new", "--failed")
    for column in ("caseId", "outcome"):
        assert [each[column] for each in rows] == [each[column] for each in table] == [each[column] for each in lines]
    (odd,) = (place for place, each in enumerate(table) if each["output"] == HOSTILE)
    assert (rows[odd]["input"], rows[odd]["output"], table[odd]["input"]) == (f"'{FORMULA}", HOSTILE, FORMULA)
    assert (table[odd]["check.outcome"], table[odd]["check.score"]) == ("failed", 0)


def test_an_empty_table_keeps_its_columns(project):
    run_in(project, named("new", [row("a")])).cli("results", "new", "--failed", "-o", "out.parquet")
    table = pyarrow.parquet.read_table(project.folder / "out.parquet")
    assert (table.num_rows, table.column_names[:3]) == (0, ["caseId", "trial", "outcome"])


def test_html_keeps_the_urgent_results_and_every_cause_when_it_cannot_hold_all(project):
    rows = [row(f"c{n}", "no") for n in range(2500)]
    run_in(project, named("new", [*rows, row("long", "长" * 200_000, risk="critical"), row("none", None), row("ok")]))
    html = report(project, "html")
    cards = [card for card, _ in embedded(html)["results"]]
    assert (len(cards), cards[0]["caseId"], cards[0]["now"]["shortened"]) == (2000, "long", True)
    assert [card["caseId"] for card in cards[-2:]] == ["none", "ok"]
    assert len(html) < 3_000_000


def test_html_has_a_limit_in_bytes(project):
    run_in(project, named("new", [row(f"c{n}", "长" * 20_000) for n in range(100)]))
    html = report(project, "html")
    assert len(html) < 11 << 20
    assert 30 < len(embedded(html)["results"]) < 100


def test_a_fixed_case_stands_beside_the_trial_that_had_failed(project):
    def trials(*outputs):
        return [row("a", output, trial=trial) for trial, output in enumerate(outputs)]

    run_in(project, named("old", trials("yes", "no", "yes")), named("new", trials("yes")))
    ((card, before),) = embedded(report(project, "html", "new", "--baseline", "old"))["results"]
    assert (card["change"], before["trial"], before["output"]) == ("newlyFixed", 1, "no")


def test_reports_need_no_case_text(project):
    run_in(project, named("new", [row("a", "no"), row("b")], rules=[{"min": 0.1, "where": "input.contains('a')"}]))
    for batch in (folder_of(project, "new") / "results").iterdir():
        results = map(json.loads, zstandard.decompress(batch.read_bytes()).splitlines())
        bare = ({**result, "case": {"id": result["case"]["id"]}, "answer": None} for result in results)
        batch.write_bytes(zstandard.compress("".join(json.dumps(result) + "\n" for result in bare).encode()))
    assert all("question" not in report(project, form) for form in ("html", "markdown", "junit", "json"))
    assert json.loads(report(project, "json"))["gates"][0]["rules"][0]["interval"] is None


def test_a_lost_baseline_is_named_and_the_verdict_stands(runs):
    shutil.rmtree(folder_of(runs, "old"))
    text = report(runs, "markdown")
    assert "Blocked" in text
    assert "Baseline `old` is no longer in the store" in text


def test_a_mistake_leaves_an_earlier_file_alone(project):
    run_in(project, named("new", [row("a")])).write("out.html", "kept")
    for arguments, hint in (
        (["-o", "out.html", "--baseline", "absent"], "absent"),
        (["-o", "out.pdf"], "--format"),
        (["-o", "nowhere/out.html"], "folder"),
    ):
        ran = project.cli("report", "new", *arguments)
        assert (ran.code, hint in ran.err) == (2, True)
    assert (project.folder / "out.html").read_text() == "kept"


def test_only_a_perfect_rate_reads_as_100_percent(project):
    run_in(project, named("near", [row(f"c{n}", "yes" if n else "no") for n in range(2500)]))
    assert "**99.9%** passed" in project.cli("report", "near").out
