"""Whether a binder is as it was written, and whether its results give its verdict."""

import math
import re
from itertools import islice
from pathlib import Path

import msgspec

from evalops import __version__
from evalops.binder.checksums import CHECKSUMS, Seal, differences, seal_of
from evalops.binder.cover import COVER, EVIDENCE, Cover
from evalops.binder.people import discrepancies
from evalops.errors import InputError, UnavailableError
from evalops.lifecycle.conclude import recompute
from evalops.reports.subject import Subject
from evalops.store.directory import DirectoryStore
from evalops.store.evidence import Evidence, hex_of

_NAMED = 100
# Not `worst`, whose reasons quote text that may have been withheld.
_COMPARED = ("ending", "summary", "evaluators", "verdicts")


class UnsoundError(Exception):
    def __init__(self, *problems: str) -> None:
        super().__init__("; ".join(problems))
        self.problems = problems


def verify_binder(folder: Path, digest: str | None = None) -> tuple[Subject, Seal]:
    if not any((folder / name).exists() for name in (CHECKSUMS, COVER)):
        raise InputError(f"{folder} is not a binder: name the folder that `evalops export` wrote, unpacked")
    if problems := list(islice(differences(folder), _NAMED + 1)):
        raise UnsoundError(*problems[:_NAMED], *(["and more"] if problems[_NAMED:] else []))
    seal = seal_of(folder)
    if digest is not None and hex_of(digest) != hex_of(seal.digest):
        raise UnsoundError(f"{CHECKSUMS} has the digest {seal.digest}, not the one given: this is another binder")
    try:
        return _recomputed(folder), seal
    except (UnavailableError, ValueError, LookupError, msgspec.DecodeError) as error:
        raise UnsoundError(f"the verdict cannot be recomputed: {error}") from None


def _recomputed(folder: Path) -> Subject:
    cover = Cover.model_validate_json((folder / COVER).read_bytes()) if (folder / COVER).exists() else None
    if cover is None or not re.fullmatch(r"[-\w]+", cover.uid):
        raise UnsoundError(f"{COVER} is missing, or names no run")
    if cover.format > 1:
        raise InputError(f"{folder} was written by evalops {cover.evalops}; upgrade to verify it")
    evidence = Evidence(DirectoryStore(folder), EVIDENCE)
    run = evidence.run(cover.uid)
    plan, recorded = run.started_plan(), run.conclusion()
    if (plan.run.name, plan.run.uid) != (cover.run, cover.uid):
        raise UnsoundError(f"{run.path}/plan.json is not of the run that {COVER} names")
    if recorded is None:
        raise UnsoundError(f"{run.path}/conclusion.json is missing")
    fresh = recompute(evidence, plan)
    if differing := [part for part in _COMPARED if not _same(recorded.dump()[part], fresh.dump()[part])]:
        problems = [f"{run.path}/conclusion.json differs from what the results give, in: {', '.join(differing)}"]
        problems += (f"the results give gate {each.gate}: {each.outcome}" for each in fresh.verdicts)
        if cover.evalops != __version__:
            problems.append(f"evalops {cover.evalops} wrote the binder, and this is {__version__}")
        raise UnsoundError(*problems)
    subject = Subject(run, plan, fresh.ending, fresh)
    if problems := list(discrepancies(subject, _same)):
        raise UnsoundError(*problems)
    return subject


def _same(recorded: object, fresh: object) -> bool:
    """Another processor or numpy may round a sum's last digits differently."""
    if isinstance(recorded, dict) and isinstance(fresh, dict):
        return recorded.keys() == fresh.keys() and all(_same(recorded[key], fresh[key]) for key in fresh)
    if isinstance(recorded, list) and isinstance(fresh, list):
        return len(recorded) == len(fresh) and all(map(_same, recorded, fresh))
    if isinstance(recorded, float) and isinstance(fresh, float):
        return math.isclose(recorded, fresh, rel_tol=1e-9, abs_tol=1e-12)
    return recorded == fresh
