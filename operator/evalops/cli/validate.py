"""`evalops validate`."""

import tempfile

import msgspec

from evalops.api.dataset import Dataset
from evalops.api.run import EvalRun
from evalops.cli.catalog import Catalog
from evalops.cli.options import DEFAULT_STORE, Paths, RunLabels, Settings, StoreOption, open_evidence
from evalops.cli.run import in_running_order
from evalops.manifests.load import load_manifests
from evalops.manifests.overrides import parse_overrides
from evalops.text import plural, printable, quote


def validate(
    paths: Paths, settings: Settings = None, labels: RunLabels = None, store: StoreOption = DEFAULT_STORE
) -> None:
    """Check manifests and their data without running anything, and show each dataset's first case."""
    manifests = load_manifests(paths, parse_overrides(settings or (), labels or ()))
    with tempfile.TemporaryDirectory() as scratch:
        evidence = open_evidence(scratch)
        catalog = Catalog(manifests, evidence, uploads=open_evidence(store))
        for loaded in manifests.of(Dataset):
            status = catalog.lookup(Dataset, loaded.resource.name).status
            print(f"Dataset {loaded.resource.name}: {plural(status.cases, 'case')}, {status.digest}. The first:")
            for field, value in msgspec.to_builtins(next(evidence.cases(status.digest))).items():
                print(f"  {field}: {printable(quote(value, 100))}")
        for run in in_running_order(manifests.of(EvalRun)):
            catalog.inputs_of(run)
    print(f"{plural(len(manifests.objects), 'object')}: valid")
