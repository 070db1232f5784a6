"""Calibrates, on this machine, the judges that runs are about to use."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

from evalops.api.evaluator import Evaluator
from evalops.api.execution import Execution
from evalops.api.fields import name_of
from evalops.api.judge import CalibrationStatus
from evalops.api.run import EvalRun
from evalops.cli.catalog import Catalog
from evalops.errors import InputError
from evalops.lifecycle.calibration import Calibrator, needs_calibration
from evalops.manifests.load import Loaded, Manifests
from evalops.planning.resolve import UnresolvedError
from evalops.store.evidence import Evidence
from evalops.text import printable


@dataclass(frozen=True)
class UsedJudge:
    loaded: Loaded[Evaluator]
    calibrator: Calibrator
    execution: Execution  # that of the first run to use it


def _calibrator(judge: Evaluator, user: Loaded[EvalRun], catalog: Catalog, evidence: Evidence) -> Calibrator:
    """The only ConfigMap that it reads holds its Provider's CA, which the run that uses it has resolved."""
    provider = next(each for each in catalog.inputs_of(user).providers if each.name in judge.spec.providers())
    return Calibrator(judge, evidence, catalog.lookup, lambda *_: provider.ca)


def judges_in_use(manifests: Manifests, catalog: Catalog, evidence: Evidence) -> Iterator[UsedJudge]:
    """Those with a `calibration`. Raises InputError for one that could not be calibrated."""
    runs = [run for run in manifests.of(EvalRun) if not run.resource.spec.cancel]
    for loaded in (each for each in manifests.of(Evaluator) if needs_calibration(each.resource)):
        users = [run for run in runs if loaded.resource.name in map(name_of, run.resource.spec.evaluators)]
        if not users:
            continue
        try:
            calibrator = _calibrator(loaded.resource, users[0], catalog, evidence)
        except UnresolvedError as error:
            raise loaded.document.error(error.path, str(error)) from None
        try:
            calibrator.check_dataset()
        except InputError as error:
            raise loaded.document.error(calibrator.dataset_path, str(error)) from None
        yield UsedJudge(loaded, calibrator, users[0].resource.spec.execution)


def calibrate(judge: UsedJudge, evidence: Evidence, resume: bool) -> CalibrationStatus:
    """The calibration that stands, which is made first if there is none. It never uses the cache."""
    calibrator = judge.calibrator
    if (status := calibrator.current()) is None:
        from evalops.cli.local_run import Options, run_here  # `validate` needs no runner

        run = Loaded(calibrator.next_run(judge.execution), judge.loaded.document)
        status = calibrator.record(run_here(run, calibrator.inputs, evidence, Options(resume)).run.metadata.uid)
    print(
        f"Judge {judge.loaded.resource.name}: calibration {status.outcome}: {printable(status.message)} "
        f"(agreement {status.agreement:.3f}, kappa {status.kappa:.3f}, false passes {status.false_pass_rate:.3f}; "
        f"run {status.run})",
        file=sys.stderr,
    )
    return status
