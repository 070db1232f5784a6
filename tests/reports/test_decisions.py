"""Approvals in reports and binders."""

import json

import pytest

from tests.reports.runs import approved


@pytest.mark.parametrize(
    ("year", "standing", "decision"), [(2999, "approved", "conditionalGo"), (2002, "approvalRequired", "noGo")]
)
def test_a_decision_holds_until_its_expiry_and_must_follow_from_its_approvals(project, year, standing, decision):
    stored = approved(project.folder, f"{year}-01-01T00:00:00Z")
    report = json.loads(project.cli("report", "risky", "--format", "json").out)
    assert (report["standing"], report["decisions"][0]["decision"], report["mayBePromoted"]) == (
        standing,
        decision,
        False,
    )
    assert project.cli("export", "risky", "-o", "binder").code == 0
    memo = (project.folder / "binder/memo.md").read_text()
    assert (f"**{decision}**" in memo, "\x1b" in memo, "\n# Passed" in memo) == (True, False, False)

    record = stored / "decisions/release/000000.json"
    record.write_text(record.read_text().replace(f"{year}-01", f"{year}-02"))
    refused = project.cli("export", "risky", "-o", "other")
    assert (refused.code, "differs from what the approvals give" in refused.err) == (3, True)
