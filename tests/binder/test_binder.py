import hashlib
import random
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from tests.project import evaluation, manifest
from tests.reports.runs import HOSTILE, folder_of, named, row, run_in, two_runs
from tests.scripted_server import chat


@pytest.fixture
def binder(project):
    run_in(project, *two_runs())
    for name in ("creator.json", "approvals/1.json", "reviews/1.json"):
        project.write(folder_of(project, "new") / name, "{}")
    ran = project.cli("export", "new")
    assert (ran.code, ran.err) == (0, "")
    shutil.rmtree(project.folder / ".evalops")
    return project.folder / "new-binder"


def files_in(binder):
    return {path.relative_to(binder).as_posix(): path for path in sorted(binder.rglob("*")) if path.is_file()}


def rewrite_hashes(binder):
    files = {name: path for name, path in files_in(binder).items() if name != "SHA256SUMS"}
    lines = (f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {name}\n" for name, path in files.items())
    (binder / "SHA256SUMS").write_text("".join(lines))


def test_a_binder_is_verified_with_no_store(project, binder):
    ran = project.cli("verify", binder.rename(binder.with_name("moved 证据")))
    assert (ran.code, "new: BLOCKED" in ran.out, "not signed" in ran.out) == (0, True, True)
    assert ran.out.replace("\n", "").isprintable()


def test_it_holds_later_records_and_suits_sha256sum(binder):
    assert {"creator.json", "approvals/1.json", "reviews/1.json"} < {n.split("/", 3)[-1] for n in files_in(binder)}
    subprocess.run(["sha256sum", "--check", "--strict", "--quiet", "SHA256SUMS"], cwd=binder, check=True)


def test_any_changed_byte_fails_and_names_the_file(project, binder):
    chance = random.Random(7)
    for name, path in files_in(binder).items():
        original = path.read_bytes()
        for place in (0, len(original) - 1, *chance.choices(range(len(original)), k=60 if name == "SHA256SUMS" else 1)):
            changed = bytearray(original)
            changed[place] ^= chance.randrange(1, 256)
            path.write_bytes(changed)
            ran = project.cli("verify", binder)
            assert (ran.code, name in ran.out) == (1, True), (name, place)
        path.write_bytes(original)
    assert project.cli("verify", binder).code == 0


def test_nothing_may_be_added_removed_or_linked(project, binder):
    (binder / "evidence/.extra").write_text("")
    (binder / "linked").symlink_to(binder / "evidence")
    (binder / "report.html").unlink()
    (binder / "memo.md").symlink_to((binder / "memo.md").rename(project.folder / "memo.md"))
    ran = project.cli("verify", binder)
    assert ran.code == 1
    for problem in (".extra is not listed", "linked is not listed", "report.html is missing", "memo.md is not a plain"):
        assert problem in ran.out


def test_a_changed_verdict_is_found_though_the_hashes_were_rewritten(project, binder):
    (conclusion,) = (path for path in binder.rglob("conclusion.json") if '"blocked"' in path.read_text())
    conclusion.write_text(conclusion.read_text().replace('"blocked"', '"passed"', 1))
    rewrite_hashes(binder)
    ran = project.cli("verify", binder)
    assert (ran.code, "conclusion.json differs" in ran.out, "gate release: blocked" in ran.out) == (1, True, True)


def test_unreadable_results_fail_without_a_traceback(project, binder):
    for batch in binder.rglob("results/*"):
        batch.write_text("not a batch")
    rewrite_hashes(binder)
    ran = project.cli("verify", binder)
    assert (ran.code, ran.err, "cannot be recomputed" in ran.out) == (1, "", True)


def test_only_the_kept_digest_finds_a_rewritten_memo(project, binder):
    digest = re.search(r"sha256:\w+", project.cli("verify", binder).out)[0]
    assert project.cli("verify", binder, "--digest", digest).code == 0
    (binder / "memo.md").write_text("go")
    rewrite_hashes(binder)
    assert [project.cli("verify", binder, *more).code for more in ([], ["--digest", digest], ["--digest", ""])] == [
        0,
        1,
        2,
    ]


def test_the_memo_states_the_use_case_and_the_decision_as_text(project):
    manifests = evaluation([row("a")], rules=[{"min": 1}, {"max": 0.5, "action": "warn"}], components={"git": "3f2a"})
    manifests[2]["spec"]["useCase"] = {"id": "aml-copilot", "riskTier": "high", "prohibitedUse": HOSTILE}
    project.run(manifests)
    project.write(folder_of(project, "candidate") / "image.json", '{"reference": "agent:1", "digest": "sha256:5eed"}')
    assert project.cli("export", "candidate", "-o", "out").code == 0
    memo = (project.folder / "out/memo.md").read_text()
    sections = dict(part.split("\n", 1) for part in memo.split("\n## ")[1:])
    assert list(sections)[:6] == ["Decision", "Use case", "Scope", "Evidence", "Conditions", "Expiry"]
    for title, text in {
        "Decision": "**go**",
        "Use case": "aml-copilot",
        "Scope": "3f2a",
        "Conditions": "rule-1",
    }.items():
        assert text in sections[title]
    assert "sha256:5eed" in sections["Scope"]
    assert not re.search("<(script|img|a )", MarkdownIt("commonmark").render(memo))


def test_a_judges_calibration_goes_along(project, server):
    server.reply = lambda call: chat(f'{{"reason": "seen", "passed": {str("wrong" not in call.prompt).lower()}}}')
    labelled = [row("a", "right", label=True), row("b", "wrong", label=False)]
    calibration = {"dataset": "labelled", "minAgreement": 0.9, "maxFalsePass": 0.1}
    manifests = evaluation([row("a", "right")])
    manifests[1]["spec"] = {"judge": {"provider": "llm", "model": "m", "rubric": "Good?", "calibration": calibration}}
    project.run([server.provider(), manifest("Dataset", "labelled", source={"inline": labelled}), *manifests])
    assert project.cli("export", "candidate", "-o", "out").code == 0
    memo = (project.folder / "out/memo.md").read_text()
    assert (project.folder / "out/evidence/runs" / re.search(r"in run (\S+): agreement", memo)[1] / "results").is_dir()
    assert "The calibration of `check` expires at" in memo


def test_a_binder_is_exported_from_s3(project, s3_location, monkeypatch):
    monkeypatch.setenv("EVALOPS_STORE", s3_location)
    run_in(project, *two_runs())
    assert [project.cli(*words).code for words in (("export", "new"), ("verify", "new-binder"))] == [0, 0]


def test_export_refuses_and_leaves_nothing_behind(project):
    run_in(project, named("new", [row("a", "no")]))
    project.write("taken/file", "kept")
    before = sorted(project.folder.iterdir())
    assert project.cli("export", "new", "-o", "taken").code == 2
    assert project.cli("verify", "taken").code == 2
    conclusion = folder_of(project, "new") / "conclusion.json"
    conclusion.write_text(conclusion.read_text().replace('"blocked"', '"passed"', 1))
    ran = project.cli("export", "new")
    assert (ran.code, "does not bear out" in ran.err) == (3, True)
    conclusion.unlink()
    assert project.cli("export", "new").code == 2
    assert sorted(project.folder.iterdir()) == before
