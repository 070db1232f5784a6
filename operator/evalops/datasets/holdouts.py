"""What a cluster withholds of `holdout` and `redTeam` cases, and how it remembers which those are.

The store marks each such file, and each set of such cases, by digest and for good. No later label undoes that.
"""

from collections.abc import Collection, Iterator
from typing import IO

import msgspec

from evalops.api.base import Model, digest_of
from evalops.api.dataset import WITHHELD_PURPOSES, DatasetSpec
from evalops.api.plan import Conclusion, Plan
from evalops.api.records import Answer, Case, Evaluation, Result, Work
from evalops.errors import InputError
from evalops.store.evidence import LOCAL_NAMESPACE, Evidence, decode_result, decode_work, hex_of
from evalops.store.lines import read_lines

WITHHELD = "[withheld]"
UNSAID = "the cause is withheld, since it may quote a holdout or redTeam case"
_SHOWN_FIELDS = ("id", "tags", "scenario")  # the free text that everyone sees


class _Reading(Model):
    digest: str


def withholds(evidence: Evidence, purpose: str | None) -> bool:
    """A laptop's user has the files anyway."""
    return purpose in WITHHELD_PURPOSES and evidence.path != LOCAL_NAMESPACE


def exposure(spec: DatasetSpec) -> str | None:
    """Why a cluster cannot keep this Dataset's cases from its viewers."""
    if spec.purpose in WITHHELD_PURPOSES and (spec.source.inline or spec.source.config_map):
        return (
            f"anyone who may view the namespace could read {spec.purpose} cases that are inline or in a ConfigMap; "
            "put them in a `file` for `evalops apply`, or in an `object`"
        )
    return None


def seal(evidence: Evidence, digest: str) -> None:
    if not is_sealed(evidence, digest):
        evidence.put(f"sealed/{hex_of(digest)}", b"")


def is_sealed(evidence: Evidence, digest: str) -> bool:
    return evidence.has(f"sealed/{hex_of(digest)}")


def _reading_of(spec: DatasetSpec) -> _Reading:
    shown = [spec.fields.get(name) for name in _SHOWN_FIELDS]
    return _Reading(digest=digest_of([shown, spec.format, spec.encoding, spec.columns, spec.sheet, spec.quoting]))


def guard_file(evidence: Evidence, spec: DatasetSpec, digest: str) -> None:
    """Seals a withheld Dataset's file. Raises InputError for a Dataset that would show a sealed one's contents."""
    if spec.purpose in WITHHELD_PURPOSES:
        seal(evidence, digest)
        if evidence.load(f"sealed/{hex_of(digest)}.json", _Reading) not in (None, _reading_of(spec)):
            raise InputError(
                "this file was first read with other settings for id, tags, scenario or its format, and a change could "
                "bring its contents into view; restore those, or upload a changed file"
            )
    elif is_sealed(evidence, digest):
        raise InputError(
            "this file has been a holdout or redTeam Dataset's; keep one of those purposes, or upload a changed file"
        )


def fix_reading(evidence: Evidence, spec: DatasetSpec, digest: str) -> None:
    """Once a sealed file has been read, since a mistake that stops the reading must stay correctable."""
    evidence.save(f"sealed/{hex_of(digest)}.json", _reading_of(spec))
    guard_file(evidence, spec, digest)


def withheld_datasets(evidence: Evidence, plan: Plan, with_baseline: bool = False) -> set[str]:
    """By name. Earlier runs count as far as this one holds their answers, whatever its own cases are labelled."""
    inputs = plan.inputs
    names = {pin.name for pin in inputs.datasets if pin.purpose in WITHHELD_PURPOSES or is_sealed(evidence, pin.digest)}
    compares = with_baseline or any(evaluator.spec.needs_baseline() for evaluator in inputs.evaluators)
    for earlier in (inputs.rescored, inputs.baseline if compares else None):
        while earlier:
            before = evidence.run(earlier.uid).started_plan()
            alone = before.inputs.model_copy(update={"rescored": None, "baseline": None})
            names |= withheld_datasets(evidence, before.model_copy(update={"inputs": alone}))
            earlier = before.inputs.rescored
    return names


# Each record is built anew from what may be shown, so that a field which is added later is withheld.
def _case(case: Case) -> Case:
    return Case(
        case.id, WITHHELD, tags=case.tags, scenario=case.scenario, risk=case.risk, state=case.state, trial=case.trial
    )


def _work(work: Work) -> Work:
    return Work(work.dataset, _case(work.case), work.trial, work.skipped, dict.fromkeys(work.faults, WITHHELD))


def _result(result: Result) -> Result:
    evaluations = [
        Evaluation(each.outcome, each.evaluator, each.score, WITHHELD, each.metrics, each.confidence, usage=each.usage)
        for each in result.evaluations
    ]
    answer = result.answer and Answer(WITHHELD, usage=result.answer.usage, latency=result.answer.latency)
    error = result.error and WITHHELD
    return Result(
        result.seq, result.dataset, _case(result.case), result.outcome, evaluations, result.trial, answer, error
    )


def shown_work(file: IO[bytes], withheld: Collection[str]) -> Iterator[bytes]:
    for work in map(decode_work, read_lines(file)):
        yield msgspec.json.encode(_work(work) if work.dataset in withheld else work) + b"\n"


def shown_results(file: IO[bytes], withheld: Collection[str]) -> Iterator[bytes]:
    for result in map(decode_result, read_lines(file)):
        yield msgspec.json.encode(_result(result) if result.dataset in withheld else result) + b"\n"


def shown_conclusion(conclusion: Conclusion, withheld: Collection[str]) -> Conclusion:
    worst = [
        each.model_copy(update={"reason": WITHHELD}) if each.dataset in withheld else each for each in conclusion.worst
    ]
    return conclusion.model_copy(update={"worst": worst})
