"""Settled labels as the cases of a calibration Dataset."""

from collections.abc import Collection
from typing import IO, Any

import msgspec
from msgspec.structs import replace

from evalops.api import API_VERSION
from evalops.api.ballots import Closing
from evalops.api.plan import Plan
from evalops.api.records import Answer
from evalops.datasets.limits import MAX_ID_LENGTH
from evalops.store.evidence import RunEvidence


def write_cases(
    run: RunEvidence, plan: Plan, closing: Closing, evaluator: str, left_out: Collection[str], file: IO[bytes]
) -> list[bool]:
    """Gives the labels that it wrote. `left_out` names datasets."""
    own = (each for each in closing.settlements if each.evaluator == evaluator and each.outcome != "error")
    labels, written = {each.seq: each.outcome == "passed" for each in own}, []
    for result in run.stored(plan):
        if result.seq in labels and result.dataset not in left_out:
            answer, name = result.answer or Answer(None), f"{result.dataset}/{result.case.id}/{result.trial}"
            case = replace(
                result.case,
                id=name if len(name) <= MAX_ID_LENGTH else str(result.seq),
                trial=None,
                output=answer.output,
                trace=answer.trace,
            )
            file.write(msgspec.json.encode(replace(case, label=labels[result.seq])) + b"\n")
            written.append(labels[result.seq])
    return written


def manifest_of(name: str, file: str, plan: Plan, evaluator: str) -> dict[str, Any]:
    lineage = f"Labels settled in the review of run {plan.run.name} ({plan.run.uid}), for evaluator {evaluator}."
    spec = {"purpose": "calibration", "lineage": lineage, "source": {"file": file}}
    return {"apiVersion": API_VERSION, "kind": "Dataset", "metadata": {"name": name}, "spec": spec}
