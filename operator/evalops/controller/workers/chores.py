"""What worker processes do. Each chore takes the namespace's evidence first."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from evalops.api.base import Metadata, Resource
from evalops.api.dataset import Dataset, DatasetStatus
from evalops.api.evaluator import Evaluator
from evalops.api.fields import name_of
from evalops.api.kinds import KINDS
from evalops.api.plan import Conclusion, Inputs
from evalops.api.problems import Problem
from evalops.api.run import EvalRun
from evalops.controller.objects import config_map_entry, parse
from evalops.datasets import holdouts
from evalops.datasets.ingest import ingest
from evalops.datasets.orders import Order
from evalops.datasets.readers.rows import RowError
from evalops.errors import InputError
from evalops.evaluators.vet import vet_evaluator
from evalops.kube.names import CALIBRATION_LABEL
from evalops.lifecycle.calibration import Calibrator, Standing, needs_calibration, with_calibrations
from evalops.lifecycle.conclude import conclude
from evalops.planning.earlier import with_earlier_runs
from evalops.planning.pin import CEILING, Ceiling, pin
from evalops.planning.resolve import UnresolvedError, resolve, resolve_source
from evalops.store.evidence import Evidence

Body = dict[str, Any]
Bodies = dict[tuple[str, str], Body | None]
T = TypeVar("T")

CONCLUSION_BYTES = 200  # for each result. One rule takes a third of it, and six with a baseline over two thirds
EVALUATOR_BYTES = 20  # more for each further evaluator: its outcome and score, and the baseline's


@dataclass(frozen=True)
class Waiting:
    reason: str
    message: str


@dataclass(frozen=True)
class Wanted:
    """An object that a chore needs and that has not been fetched."""

    kind: str
    name: str


class _NotFetchedError(Exception):
    pass


def vet(_: Evidence, body: Body) -> Any:
    """The object, or InputError with all that is wrong with it."""
    found = parse(KINDS[body["kind"]], body)
    if isinstance(found, Evaluator) and (problems := vet_evaluator(found.spec)):
        raise InputError("; ".join(map(str, problems)))
    return found


class Known:
    """A namespace's evidence, and its objects as far as they have been fetched."""

    def __init__(self, evidence: Evidence, bodies: Bodies) -> None:
        self.evidence, self._bodies = evidence, bodies

    def _fetched(self, kind: str, name: str) -> Body | None:
        if (kind, name) not in self._bodies:
            raise _NotFetchedError(kind, name)
        return self._bodies[kind, name]

    def lookup(self, kind: type[Resource], name: str) -> Any:
        body = self._fetched(kind.__name__, name)
        return body and vet(self.evidence, body)

    def read_config_map(self, name: str, key: str) -> str | None:
        content = config_map_entry(self._fetched("ConfigMap", name) or {}, key)
        return None if content is None else content.decode(errors="replace")


class Informed(Generic[T]):
    """A chore that takes Known in place of the evidence. It gives Wanted if it must be called again with more."""

    def __init__(self, chore: Callable[..., T]) -> None:
        self._chore, self.__name__ = chore, chore.__name__

    def __call__(self, evidence: Evidence, bodies: Bodies, *arguments: Any) -> T | Wanted:
        try:
            return self._chore(Known(evidence, bodies), *arguments)
        except _NotFetchedError as missing:
            return Wanted(*missing.args)


def _waiting(error: UnresolvedError) -> Waiting:
    return Waiting(error.reason, str(Problem(error.path, str(error))))


def read_dataset(
    evidence: Evidence, dataset: Dataset, content: bytes | None, upload: str | None, name: str
) -> DatasetStatus:
    if upload is None:
        return ingest(dataset.spec, evidence, None if content is None else io.BytesIO(content), name)
    is_withheld = holdouts.withholds(evidence, dataset.spec.purpose)
    try:
        with evidence.open_upload(upload) as file:
            status = ingest(dataset.spec, evidence, file, name)
    except InputError as error:
        if not is_withheld:
            raise
        place = f", {error.__context__.place}" if isinstance(error.__context__, RowError) else ""
        raise InputError(f"{name}{place}: {holdouts.UNSAID}; `evalops validate` with the file shows it") from None
    if is_withheld:
        holdouts.fix_reading(evidence, dataset.spec, upload)
    return status


def order(known: Known, body: Body) -> tuple[Dataset, Order] | Waiting:
    dataset: Dataset = vet(known.evidence, body)
    try:
        return dataset, resolve_source(dataset.spec.source, known.lookup, known.read_config_map)
    except UnresolvedError as error:
        return _waiting(error)


def calibration(known: Known, judge: Evaluator, living: set[str] | None) -> Standing | Waiting:
    try:
        return Calibrator(judge, known.evidence, known.lookup, known.read_config_map).standing(living)
    except UnresolvedError as error:
        return _waiting(error)
    except InputError as error:
        return Waiting("ReferenceNotReady", str(error))


def start(known: Known, run: EvalRun, living: dict[str, Metadata], worker_bytes: int) -> Waiting | None:
    """Pins the run, unless it says what is lacking. Raises InputError if the run can never start."""
    try:
        if judge := run.metadata.labels.get(CALIBRATION_LABEL):
            inputs = _of_calibration_run(known, run, judge)
        else:
            inputs = resolve(run.spec, known.lookup, known.read_config_map)
            inputs = with_earlier_runs(run, _calibrated(known, inputs), known.evidence, living)
    except UnresolvedError as error:
        return _waiting(error)
    # Better refused now than paid for and never concluded.
    result_bytes = CONCLUSION_BYTES + EVALUATOR_BYTES * (len(inputs.evaluators) - 1)
    concludable = Ceiling(worker_bytes // result_bytes, f"{CEILING.advice}, or raise the chart's workers.memory")
    pin(run, inputs, known.evidence, ceiling=min(concludable, CEILING))
    return None


def _of_calibration_run(known: Known, run: EvalRun, name: str) -> Inputs:
    if (judge := known.lookup(Evaluator, name)) and needs_calibration(judge):
        calibrator = Calibrator(judge, known.evidence, known.lookup, known.read_config_map)
        if (attempt := calibrator.standing().attempt) and attempt.uid == run.metadata.uid:
            return calibrator.inputs
    # The operator's own run is here too, for the moment until its UID is in the store.
    message = f"this is not the run that the operator made to calibrate {name} as it is now; remove {CALIBRATION_LABEL}"
    raise UnresolvedError("ReferenceNotReady", ("metadata", "labels"), message)


def _calibrated(known: Known, inputs: Inputs) -> Inputs:
    """From the store. An Evaluator's status may describe an earlier Provider or Dataset."""
    calibrations = {}
    for index, pinned in enumerate(inputs.evaluators):
        if not needs_calibration(judge := known.lookup(Evaluator, pinned.name)):
            continue
        standing, path = calibration(known, judge, None), ("spec", "evaluators", index)
        if isinstance(standing, Waiting):
            raise UnresolvedError(standing.reason, path, f"Evaluator {judge.name}: {standing.message}")
        if not (standing.current or standing.retry_at):
            raise UnresolvedError("EarlierRunUnfinished", path, f"Evaluator {judge.name} is being calibrated")
        calibrations[judge.name] = standing.current
    return with_calibrations(inputs, calibrations)


def references(run: EvalRun) -> list[tuple[str, str]]:
    """What the spec itself names. `start` asks for what these refer to in turn."""
    spec = run.spec
    named = {"Dataset": spec.datasets, "Evaluator": spec.evaluators, "Gate": spec.gates}
    named["Provider"] = spec.target.providers()
    return [(kind, name_of(reference)) for kind, listed in named.items() for reference in listed]


def finish(evidence: Evidence, uid: str) -> Conclusion:
    return conclude(evidence, evidence.run(uid).started_plan())
