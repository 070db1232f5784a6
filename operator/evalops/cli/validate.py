"""`evalops validate`."""

import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial

import msgspec

from evalops.api.dataset import Dataset
from evalops.api.fields import name_of
from evalops.api.gate import Gate, GateSpec
from evalops.api.plan import Inputs
from evalops.api.problems import Problem
from evalops.api.run import EvalRun
from evalops.api.scope import NO_VALUE, CaseScope
from evalops.cli.calibrating import judges_in_use
from evalops.cli.catalog import Catalog
from evalops.cli.options import DEFAULT_STORE, Paths, RunLabels, Settings, StoreOption, open_evidence
from evalops.cli.ordering import in_running_order
from evalops.datasets.limits import MAX_ROWS
from evalops.errors import InputError
from evalops.gates.review import review
from evalops.manifests.documents import Document
from evalops.manifests.load import Loaded, load_manifests
from evalops.manifests.overrides import parse_overrides
from evalops.store.evidence import Evidence
from evalops.text import plural, printable, quote


def validate(
    paths: Paths, settings: Settings = None, labels: RunLabels = None, store: StoreOption = DEFAULT_STORE
) -> None:
    """Check manifests and their data without running anything, and show each dataset's first case."""
    manifests = load_manifests(paths, parse_overrides(settings or (), labels or ())).with_tasks_as_runs()
    with tempfile.TemporaryDirectory() as scratch:
        evidence = open_evidence(scratch)
        catalog = Catalog(manifests, evidence, uploads=open_evidence(store))
        for loaded in manifests.of(Dataset):
            status = catalog.lookup(Dataset, loaded.resource.name).status
            if loaded.resource.spec.source.traces:
                print(f"Dataset {loaded.resource.name}: a window of traces, which each run takes as it starts")
                continue
            print(f"Dataset {loaded.resource.name}: {plural(status.cases, 'case')}, {status.digest}. The first:")
            for field, value in msgspec.to_builtins(next(evidence.cases(status.digest))).items():
                print(f"  {field}: {printable(quote(value, 100))}")
        list(judges_in_use(manifests, catalog, evidence))
        runs, gates = in_running_order(manifests.of(EvalRun)), {g.resource.name: g.document for g in manifests.of(Gate)}
        size_of = cache(partial(_size, evidence))  # runs share their datasets
        if problems := [problem for run in runs for problem in _unmeetable(run, gates, catalog, evidence, size_of)]:
            raise InputError("\n".join(problems))
    print(f"{plural(len(manifests.objects), 'object')}: valid")


def _size(evidence: Evidence, digest: str) -> int:
    return len({hash(case.id) for case in evidence.cases(digest) if case.state == "approved"})


def _unmeetable(
    run: Loaded[EvalRun],
    gates: dict[str, Document],
    catalog: Catalog,
    evidence: Evidence,
    size_of: Callable[[str], int],
) -> Iterator[str]:
    inputs = catalog.inputs_of(run)
    sizes = {
        dataset.name: MAX_ROWS if dataset.traces else size_of(dataset.digest)
        for dataset in (inputs.datasets if inputs.gates else ())
    }
    for gate in inputs.gates:
        seen = list(map(name_of, gate.spec.requires.datasets)) or list(sizes)
        problems = review(gate.spec, run.resource.spec, inputs.evaluators, sum(sizes.get(name, 0) for name in seen))
        for problem in (*problems, *_absent_fields(gate.spec, inputs, evidence)):
            yield f"{gates[gate.name].explain(problem)} (in EvalRun {run.resource.name})"


def _absent_fields(gate: GateSpec, inputs: Inputs, evidence: Evidence) -> Iterator[Problem]:
    """A rule that slices by a key which no case has can only end in error."""
    if any(dataset.traces for dataset in inputs.datasets):
        return
    for place, rule in enumerate(gate.rules):
        if rule.by and "." in rule.by.removeprefix("case."):
            scopes = (CaseScope(case, pin.name, None) for pin in inputs.datasets for case in evidence.cases(pin.digest))
            if all(scope.values_of(rule.by) == [NO_VALUE] for scope in scopes):
                message = f"rule {rule.name} slices by {rule.by}, which no case has; check its spelling and letter case"
                yield Problem(("spec", "rules", place), message)
