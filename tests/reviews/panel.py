"""A run that waits for people, and reviewers who answer through a spreadsheet."""

import csv
import io

from tests.project import evaluation, manifest

ROWS = [{"id": name, "input": f"question {name}", "output": f"answer {name}"} for name in "abc"]


def reviewed(rows=ROWS, rules=({"min": 0.6},), human=None, **spec):
    """As `evaluation`, with people as the Evaluator `check`."""
    manifests = evaluation(rows, rules=rules)
    human = {"rubric": "Does it answer {{ input }}?", **(human or {})}
    manifests[1] = manifest("Evaluator", "check", human=human, **spec)
    return manifests


def sheet(project, *options, run="candidate"):
    (path := project.folder / "sheet.csv").unlink(missing_ok=True)
    ran = project.cli("review", run, "--sheet", path, *options)
    assert ran.code == 0, ran.err
    return list(csv.DictReader(io.StringIO(path.read_bytes().decode("utf-8-sig"), newline="")))


def as_csv(rows, **dialect):
    text = io.StringIO(newline="")
    writer = csv.DictWriter(text, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def filled(rows, labels):
    """`labels` has `pass` or `fail` by case, with any reason after a colon."""
    given = (labels.get(row["case"], "").partition(": ") for row in rows)
    return [row | {"label": label, "reason": reason} for row, (label, _, reason) in zip(rows, given, strict=True)]


def label(project, labels, *options, run="candidate"):
    path = project.write("labels.csv", as_csv(filled(sheet(project, *options, run=run), labels)))
    return project.cli("review", run, "--submit", path, *options)
