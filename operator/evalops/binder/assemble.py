"""Writes a binder."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from evalops import __version__
from evalops.api.base import timestamp
from evalops.api.plan import Plan
from evalops.binder.checksums import Seal, write_checksums
from evalops.binder.cover import COVER, EVIDENCE, Cover
from evalops.binder.memo import memo_of
from evalops.binder.verification import UnsoundError, verify_binder
from evalops.errors import InputError, UnavailableError
from evalops.reports.html import as_html
from evalops.reports.overview import overview_of
from evalops.reports.subject import Subject
from evalops.reports.survey import Survey
from evalops.store import check_key
from evalops.store.directory import DirectoryStore
from evalops.store.evidence import Evidence, RunEvidence


def assemble(run: Subject, folder: Path) -> Seal:
    """The folder appears whole and verified, or not at all."""
    name = run.plan.run.name
    if run.ending is None or run.folder.conclusion() is None:
        raise InputError(f"run {name} has no verdict yet; export it once it has")
    if folder.exists() or not folder.parent.is_dir():
        raise InputError(f"cannot make {folder}: set --output to a new folder, within one that exists")
    with tempfile.TemporaryDirectory(prefix=".binder-", dir=folder.parent) as temporary:
        draft = Path(temporary, "binder")
        _fill(run, draft)
        try:
            _, seal = verify_binder(draft)
        except UnsoundError as error:
            raise UnavailableError(f"the evidence of {name} does not bear out its verdict: {error}") from None
        draft.rename(folder)
    return seal


def _fill(run: Subject, draft: Path) -> None:
    evidence, plan = run.folder.namespace, run.plan
    for uid in dict.fromkeys(_runs_relied_on(evidence, plan)):
        _copy(evidence.run(uid), draft / EVIDENCE / "runs" / uid)
    # From the copy, so that what people read is drawn from the very files that are bound.
    copy = Subject.of(Evidence(DirectoryStore(draft), EVIDENCE).run(plan.run.uid))
    survey = Survey(copy, copy.baseline())
    survey.evidence = evidence  # only the store can tell that a past failure came back
    cover = Cover(
        run=plan.run.name, uid=plan.run.uid, namespace=evidence.path, exported_at=timestamp(), evalops=__version__
    )
    (draft / COVER).write_bytes(msgspec.json.format(msgspec.json.encode(cover.dump())) + b"\n")
    overview = overview_of(survey)
    (draft / "memo.md").write_bytes(memo_of(copy, overview, cover).encode())
    (draft / "report.html").write_bytes(as_html(survey, overview))
    write_checksums(draft)


def _runs_relied_on(evidence: Evidence, plan: Plan) -> Iterator[str]:
    yield plan.run.uid
    if plan.inputs.baseline:
        yield plan.inputs.baseline.uid
    source = plan.inputs.rescored
    while source:  # back to the run that gave the answers
        yield source.uid
        source = evidence.run(source.uid).started_plan().inputs.rescored
    yield from (each.calibration.run_uid for each in plan.inputs.evaluators if each.calibration)


def _copy(run: RunEvidence, folder: Path) -> None:
    run.started_plan()  # a run that is lost has no files to miss
    for name in run.store.walk(run.path):
        check_key(name)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with run.open(name) as source, (folder / name).open("wb") as copy:
            shutil.copyfileobj(source, copy)
        if getattr(run.store, "withheld", False):
            raise UnavailableError(
                "a binder holds its cases whole, so only someone who may read holdouts can export this run"
            )
