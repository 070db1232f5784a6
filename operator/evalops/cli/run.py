"""`evalops run`."""

import sys
from typing import Annotated

import typer

from evalops.api.base import Resource
from evalops.api.plan import Inputs
from evalops.api.run import EvalRun
from evalops.cli.calibrating import calibrate, judges_in_use
from evalops.cli.catalog import Catalog
from evalops.cli.local_run import Options, run_here
from evalops.cli.options import DEFAULT_STORE, Output, Paths, RunLabels, Settings, StoreOption, open_evidence
from evalops.cli.ordering import in_running_order
from evalops.errors import FatalRunError, InputError
from evalops.facilities import read_credential
from evalops.lifecycle.calibration import with_calibrations
from evalops.lifecycle.statuses import ExitCode, exit_code
from evalops.manifests.load import Loaded, load_manifests
from evalops.manifests.overrides import Override, parse_overrides
from evalops.reports.terminal import describe_run, object_list


def run(
    paths: Paths,
    output: Output = "text",
    settings: Settings = None,
    labels: RunLabels = None,
    where: Annotated[str | None, typer.Option(help="Run only the cases that meet this CEL condition.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Run at most this many cases, the same each time.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with a run that was interrupted.")] = False,
    cache: Annotated[bool, typer.Option("--cache", help="Reuse earlier replies. Such a run passes no gate.")] = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Run the EvalRuns and EvalTasks in these files or folders on this machine, baselines first."""
    overrides = parse_overrides(settings or (), labels or ())
    selection = {"where": where, "limit": limit}
    overrides += [Override(("spec", "select", field), str(value)) for field, value in selection.items() if value]
    manifests = load_manifests(paths, overrides).with_tasks_as_runs()
    if not (runs := manifests.of(EvalRun)):
        raise InputError(f"there is no EvalRun in {', '.join(map(str, paths))}")
    evidence = open_evidence(store)
    catalog = Catalog(manifests, evidence)
    # Every mistake is found before the first call is paid for.
    ready = [(loaded, _usable(loaded, catalog.inputs_of(loaded))) for loaded in in_running_order(runs)]
    judges = list(judges_in_use(manifests, catalog, evidence))
    calibrations = {judge.loaded.resource.name: calibrate(judge, evidence, resume) for judge in judges}
    for name, calibration in calibrations.items():
        evaluator = catalog.objects["Evaluator", name]
        status = evaluator.status.model_copy(update={"calibration": calibration})
        catalog.objects["Evaluator", name] = evaluator.model_copy(update={"status": status})
    objects: list[Resource] = list(catalog.objects.values())
    finished = []
    for loaded, inputs in ready:
        ended = run_here(loaded, with_calibrations(inputs, calibrations), evidence, Options(resume, cache))
        finished.append(ended)
        objects += [ended.run, *ended.gate_results]
        if output == "text":
            reading = "" if store == DEFAULT_STORE else f" --store {store}"
            typer.echo(describe_run(ended.run, ended.gate_results, ended.conclusion, reading))
    if output == "json":
        sys.stdout.buffer.write(object_list(objects))
    bad_input = any(ended.bad_input for ended in finished)
    raise typer.Exit(ExitCode.BAD_INPUT if bad_input else exit_code([ended.run for ended in finished]))


def _usable(run: Loaded[EvalRun], inputs: Inputs) -> Inputs:
    if obstacle := run.resource.spec.target.obstacle(on_cluster=False):
        raise run.document.error(("spec", "target"), obstacle)
    try:
        for provider in inputs.providers:
            read_credential(provider.name, provider.spec, in_pod=False)
    except FatalRunError as error:
        raise run.document.error((), str(error)) from None
    return inputs
