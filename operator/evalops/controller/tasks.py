"""What worker processes do. Each task takes the namespace's evidence first."""

import io
from dataclasses import dataclass
from typing import Any

from evalops.api.base import Metadata, Resource
from evalops.api.dataset import Dataset, DatasetStatus
from evalops.api.evaluator import Evaluator
from evalops.api.fields import name_of
from evalops.api.kinds import KINDS
from evalops.api.plan import Conclusion
from evalops.api.problems import Problem
from evalops.api.run import EvalRun
from evalops.controller.objects import config_map_entry, parse
from evalops.datasets.ingest import ingest
from evalops.errors import InputError
from evalops.evaluators.vet import vet_evaluator
from evalops.lifecycle.conclude import conclude
from evalops.planning.earlier import with_earlier_runs
from evalops.planning.pin import pin
from evalops.planning.resolve import UnresolvedError, resolve
from evalops.store.evidence import Evidence

Body = dict[str, Any]


@dataclass(frozen=True)
class Waiting:
    reason: str
    message: str


@dataclass(frozen=True)
class Wanted:
    """An object that a run refers to and that has not been fetched."""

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


def read_dataset(evidence: Evidence, dataset: Dataset, content: bytes | None, name: str) -> DatasetStatus:
    if digest := dataset.spec.source.digest:
        with evidence.open_upload(digest) as file:
            return ingest(dataset.spec, evidence, file, name)
    return ingest(dataset.spec, evidence, None if content is None else io.BytesIO(content), name)


def start(
    evidence: Evidence, run: EvalRun, bodies: dict[tuple[str, str], Body | None], living: dict[str, Metadata]
) -> Waiting | Wanted | None:
    """Pins the run, unless it says what is lacking. Raises InputError if the run can never start."""

    def fetched(kind: str, name: str) -> Body | None:
        if (kind, name) not in bodies:
            raise _NotFetchedError(kind, name)
        return bodies[kind, name]

    def lookup(kind: type[Resource], name: str) -> Any:
        body = fetched(kind.__name__, name)
        return body and vet(evidence, body)

    def read_config_map(name: str, key: str) -> str | None:
        content = config_map_entry(fetched("ConfigMap", name) or {}, key)
        return None if content is None else content.decode(errors="replace")

    try:
        inputs = with_earlier_runs(run, resolve(run.spec, lookup, read_config_map), evidence, living)
    except _NotFetchedError as missing:
        return Wanted(*missing.args)
    except UnresolvedError as error:
        return Waiting(error.reason, str(Problem(error.path, str(error))))
    pin(run, inputs, evidence)
    return None


def references(run: EvalRun) -> list[tuple[str, str]]:
    """What the spec itself names. `start` asks for what these refer to in turn."""
    spec = run.spec
    named = {"Dataset": spec.datasets, "Evaluator": spec.evaluators, "Gate": spec.gates}
    named["Provider"] = spec.target.providers()
    return [(kind, name_of(reference)) for kind, listed in named.items() for reference in listed]


def finish(evidence: Evidence, uid: str) -> Conclusion:
    return conclude(evidence, evidence.run(uid).started_plan())
