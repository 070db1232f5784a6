"""Human review on a laptop."""

import json
import time
from types import SimpleNamespace

import pytest
import xlsxwriter
import yaml

from evalops.binder.checksums import write_checksums
from tests.project import evaluation, manifest
from tests.reports.runs import FORMULA, HOSTILE, folder_of
from tests.reviews.panel import ROWS, as_csv, filled, label, reviewed, sheet
from tests.scripted_server import chat

FIRST, SECOND, THIRD = (("--reviewer", name) for name in ("first", "second", "third"))
PASSES = dict.fromkeys("abc", "pass")
TWO = {"reviewers": {"count": 2}}


def report(project, run="candidate"):
    return json.loads(project.cli("report", run, "--format", "json").out)


def outcomes(project, run="candidate"):
    return {result["caseId"]: result["outcome"] for result in project.results(run)}


def test_two_disagree_and_a_third_settles_it(project):
    ran = project.run(reviewed(human=TWO))
    assert (ran.code, ran.status["phase"], ran.verdict["outcome"]) == (4, "Reviewing", "pending")
    assert sheet(project)[0]["rubric"] == "Does it answer question a?"
    assert label(project, PASSES, *FIRST).code == 4

    again = project.cli("review", "candidate", "--submit", "labels.csv", *FIRST)
    assert (again.code, again.out[:13]) == (4, "0 of 3 labels")
    assert (label(project, PASSES | {"c": "fail: rude"}, *SECOND).code, sheet(project, *SECOND)) == (4, [])
    assert [(row["case"], row["label"]) for row in sheet(project, *THIRD)] == [("c", "")]
    assert set(outcomes(project).values()) == {"needsReview"}
    assert (report(project)["standing"], report(project)["review"]) == ("reviewing", None)
    assert project.cli("export", "candidate").code == 2

    settled = label(project, {"c": "fail: curt"}, *THIRD)

    assert (settled.code, "PASSED" in settled.out, "Reviewers agreed on 66.7%" in settled.out) == (0, True, True)
    assert outcomes(project) == {"a": "passed", "b": "passed", "c": "failed"}
    (evaluation,) = project.results("candidate", "--failed")[0]["evaluations"]
    assert (evaluation["reason"], len(evaluation["evidence"]["votes"])) == ("curt", 3)
    assert report(project)["review"]["panels"][0]["reviewers"] == {"first": 3, "second": 3, "third": 1}
    assert "is closed" in project.cli("review", "candidate", "--submit", "labels.csv").err


def test_a_missed_deadline_never_passes(project, monkeypatch):
    """Not even where the rule would hold with the unsettled answer failed."""
    project.run(reviewed(human={"deadline": "1h"}))
    assert label(project, {"a": "pass", "b": "pass"}).code == 4
    late = project.write("late.csv", as_csv(filled(sheet(project), PASSES)))
    monkeypatch.setattr("evalops.reviews.desk.time", SimpleNamespace(time=lambda: time.time() + 3602))

    assert "is closed" in project.cli("review", "candidate", "--submit", late).err
    ended = project.cli("review", "candidate")
    assert (ended.code, "ReviewDeadlineExceeded" in ended.out) == (3, True)
    assert outcomes(project) == {"a": "passed", "b": "passed", "c": "error"}
    assert project.cli("export", "candidate").code == 0


def test_risk_picks_the_sample_and_a_critical_failure_blocks(project):
    rows = [
        row | {"expected": row["output"], "risk": risk}
        for row, risk in zip(ROWS, ("low", "critical", "low"), strict=True)
    ]
    manifests = reviewed(rows, select={"sample": {"rates": {"critical": 1}}})
    manifests[3]["spec"]["evaluators"].append("equal")
    assert project.run([*manifests, manifest("Evaluator", "equal", checks=[{"type": "equals"}])]).code == 4
    assert [row["case"] for row in sheet(project)] == ["b"]
    blocked = label(project, {"b": "fail"})
    assert (blocked.code, "1 critical failure" in blocked.out) == (1, True)


def test_a_baseline_is_seen_with_its_labels_and_only_once_it_has_them(project):
    project.run(reviewed())
    later = reviewed(rules=[{"metric": "regressions", "max": 0}])
    later[3] = manifest("EvalRun", "later", **later[3]["spec"] | {"target": {"recorded": {"run": "candidate"}}})
    later[3]["spec"]["baseline"] = {"run": "candidate"}
    assert "has not finished" in project.run(later).err
    label(project, PASSES | {"a": "fail"})
    assert project.run(later).code == 4

    assert label(project, PASSES | {"a": "fail", "b": "fail"}, run="later").code == 1
    assert report(project, "later")["comparison"]["newlyFailing"]["first"] == ["cases/b"]
    assert project.cli("export", "later").code == 0


def test_a_judge_refers_its_doubts_and_is_calibrated_on_the_labels(project, server):
    def reply(call):
        sure = (
            {"confidence": 0.9}
            if "answer a" in call.prompt
            else {"confidence": 0.2}
            if "answer b" in call.prompt
            else {}
        )
        return chat(json.dumps({"reason": "it looks fine", "passed": True, **sure}))

    server.reply, manifests = reply, evaluation(ROWS, rules=[{"min": 0.6}])
    judge = {"provider": "llm", "model": "judge", "rubric": "Is it polite?"}
    manifests[1] = manifest("Evaluator", "check", judge=judge, review={"belowConfidence": 0.9})
    assert project.run([server.provider(), *manifests]).code == 4
    assert [row["case"] for row in sheet(project)] == ["b", "c"]
    assert "looks fine" not in (project.folder / "sheet.csv").read_text()

    assert "no current, passing calibration" in label(project, {"b": "pass", "c": "fail"}).out
    (figures,) = report(project)["review"]["panels"][0]["judges"]
    assert (figures["compared"], figures["falsePasses"], figures["first"]) == (2, 1, ["c"])

    assert project.cli("review", "candidate", "--dataset", "labels.yaml").code == 0
    judge["calibration"] = {"dataset": "labels", "minAgreement": 0.9, "maxFalsePass": 0}
    labels = yaml.safe_load((project.folder / "labels.yaml").read_text())
    calibration = project.run([server.provider(), labels, *manifests]).get("Evaluator")["status"]["calibration"]
    assert (calibration["cases"], calibration["unusable"], calibration["falsePassRate"]) == (2, 0, 1)


def test_with_nothing_to_ask_the_run_ends_at_once(project):
    ran = project.run(reviewed(human={"rubric": "{{ context.absent }}"}))
    assert (ran.code, ran.status["phase"], ran.status["summary"]["errored"]) == (3, "Completed", 3)


@pytest.mark.parametrize("saved", ["gb18030", "utf-16", "xlsx"])
def test_a_sheet_comes_back_as_excel_saves_it(project, saved):
    rows = [
        {"id": "007", "input": FORMULA, "output": HOSTILE.replace("\0", "")},
        {"id": "1e5", "input": "茶壶", "output": "长" * 40_000},
    ]
    project.write("cases.jsonl", "\n".join(map(json.dumps, rows)))
    project.run([manifest("Dataset", "cases", source={"file": "cases.jsonl"}), *reviewed()[1:]])
    written = sheet(project)
    assert (written[0]["input"], written[0]["output"]) == (f"'{FORMULA}", rows[0]["output"])
    assert "cut short" in written[1]["output"]
    back = filled(written, {"007": "TRUE", "1e5": " Fail : 回答太长了，而且没有说明退款的金额"})[::-1]
    back = [row | {"case": number} for row, number in zip(back, ("1.00E+05", "7"), strict=True)]
    if saved == "xlsx":
        with xlsxwriter.Workbook(path := project.folder / "back.xlsx", {"strings_to_urls": False}) as workbook:
            grid = workbook.add_worksheet()
            for number, cells in enumerate([list(back[0]), back[0].values(), (back[1] | {"label": True}).values()]):
                grid.write_row(number, 0, cells)
    else:
        path = project.write("back.csv", as_csv(back, delimiter="\t" if saved == "utf-16" else ";").encode(saved))

    assert project.cli("review", "candidate", "--submit", path).code == 1
    (failed,) = project.results("candidate", "--failed")
    assert (failed["caseId"], failed["evaluations"][0]["reason"]) == ("1e5", "回答太长了，而且没有说明退款的金额")


def test_a_sheet_with_a_mistake_counts_for_nothing(project):
    project.run(reviewed())
    earlier = filled(sheet(project), PASSES)
    project.run(reviewed())
    rows = sheet(project)
    mistakes = {
        "line 3: write pass or fail": filled(rows, PASSES | {"b": "maybe"}),
        "line 4: write pass or fail": filled(rows, PASSES | {"c": ": a reason alone"}),
        "the sheet of an earlier one": earlier,
        "the opposite label": filled(rows, PASSES) + filled(rows, {"a": "fail"}),
        "no row has a label": rows,
        "shorten the reason": filled(rows, PASSES | {"c": "fail: " + "x" * 1001}),
        "needs the columns": [{"case": "a", "label": "pass"}],
    }
    for message, content in mistakes.items():
        refused = project.cli("review", "candidate", "--submit", project.write("back.csv", as_csv(content)))
        assert (refused.code, message in refused.err) == (2, True), refused.err
    assert len(sheet(project)) == 3
    assert "a new file" in project.cli("review", "candidate", "--sheet", "back.csv").err


def test_a_binder_holds_everything_and_its_ballots_must_give_its_labels(project):
    manifests = reviewed()
    manifests[0]["spec"] |= {"owner": "data-team", "allowedUse": "release gates only"}
    project.run(manifests)
    label(project, PASSES | {"c": "fail"}, *FIRST)
    stored = folder_of(project, "candidate")
    project.write(stored / "later/kind/record.json", "{}")
    assert project.cli("export", "candidate", "-o", "binder").code == 0
    binder = project.folder / "binder"
    bound = binder / "evidence/runs" / stored.name
    assert {path.relative_to(bound) for path in bound.rglob("*")} == {
        path.relative_to(stored) for path in stored.rglob("*")
    }
    memo = (binder / "memo.md").read_text()
    assert all(
        part in memo for part in ("Labels by `first` (3)", "taken on trust", "Allowed use: `release gates only`")
    )

    ballot = bound / "reviews/ballots/000000.json"
    ballot.write_text(ballot.read_text().replace('"passed":true', '"passed":false'))
    write_checksums(binder)
    refused = project.cli("verify", binder)
    assert (refused.code, "closing.json differs from what the ballots give" in refused.out) == (1, True)


def test_a_report_compares_no_run_that_is_in_review(project):
    project.run(reviewed(), "--set", "metadata.name=before")
    label(project, PASSES, run="before")
    project.run(reviewed())
    assert '"comparison":null' in project.cli(
        "report", "candidate", "--format", "json", "--baseline", "before"
    ).out.replace(" ", "")
    refused = project.cli("report", "before", "--baseline", "candidate")
    assert (refused.code, "is in review" in refused.err) == (2, True)
    refused = project.cli("diff", "before", "candidate")
    assert (refused.code, "is in review" in refused.err) == (2, True)
