"""`evalops wait`."""

import re
import sys
import time
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from evalops.api.base import Resource
from evalops.api.fields import DURATION_PATTERN, PATTERN_ADVICE, seconds
from evalops.api.plan import Conclusion
from evalops.api.run import EvalRun
from evalops.cli.cluster import Cluster, checked_name, read
from evalops.cli.options import NamespaceOption, Output
from evalops.cli.progress import progress_bar
from evalops.errors import InputError, UnavailableError
from evalops.kube.api import ApiError, Body
from evalops.kube.gateway import NO_OPERATOR
from evalops.lifecycle.statuses import exit_code
from evalops.reports.terminal import describe_run, object_list
from evalops.text import printable, quote

POLL_SECONDS = 0.2
UNANSWERED_SECONDS = 60  # for an operator to take up a run, or the API server to come back

Timeout = Annotated[
    str | None, typer.Option(metavar="DURATION", help="Stop waiting after this long. By default, the run's deadlines.")
]


def wait(
    name: Annotated[str, typer.Argument(help="An EvalRun.")],
    namespace: NamespaceOption = None,
    output: Output = "text",
    timeout: Timeout = None,
) -> None:
    """Wait for a run on the cluster to end, and show its verdict."""
    name, limit = checked_name(name.rpartition("/")[2], "the run's name"), limit_of(timeout)
    cluster = Cluster(namespace)
    if (run := cluster.get(EvalRun, name)) is None:
        raise InputError(f"namespace {cluster.namespace} has no EvalRun {name}")
    await_verdicts(cluster, [run], output, limit)


def limit_of(timeout: str | None) -> float | None:
    if timeout is not None and not re.fullmatch(DURATION_PATTERN, timeout):
        raise InputError(f"--timeout {quote(timeout)} is not {PATTERN_ADVICE[DURATION_PATTERN]}")
    return None if timeout is None else time.monotonic() + seconds(timeout)


def await_verdicts(
    cluster: Cluster,
    runs: Sequence[EvalRun],
    output: str,
    limit: float | None,
    while_pending: Callable[[], None] = lambda: None,
) -> None:
    """Ends the command, with the exit code of `evalops run`."""
    objects: list[Resource] = []
    ended = []
    for run in runs:
        ended.append(run := _ended(cluster, run, limit, while_pending))
        results = cluster.gate_results(run.name, run.metadata.uid)
        objects += [run, *results]
        if output == "text":
            typer.echo(describe_run(run, results, _conclusion(cluster, run), f" -n {cluster.namespace}"))
    if output == "json":
        sys.stdout.buffer.write(object_list(objects))
    raise typer.Exit(exit_code(ended))


def _ended(cluster: Cluster, run: EvalRun, limit: float | None, while_pending: Callable[[], None]) -> EvalRun:
    execution, answered, said = run.spec.execution, time.monotonic(), ""
    # The operator keeps the run's deadlines, so this one passes only if the operator has gone.
    limit = limit or answered + seconds(execution.start_deadline) + 2 * seconds(execution.deadline) + 3600
    with progress_bar(run.name) as show:
        while True:
            run, trouble = _look(cluster, run)
            status, ready = run.status, run.status.condition("Ready")
            if trouble is None and ready and status.observed_generation == run.metadata.generation:
                answered = time.monotonic()
                if status.completed_at or status.phase == "Failed":
                    return run
                note = "" if ready.reason in ("Running", "PodsStarting") else ready.message
                done, total = (status.progress.done, status.progress.total) if status.progress else (0, None)
                show(done, total, note)
                if note and note != said and not sys.stderr.isatty():
                    print(f"{run.name}: {printable(said := note)}", file=sys.stderr)
                if status.phase == "Pending":
                    while_pending()
            elif time.monotonic() > min(limit, answered + UNANSWERED_SECONDS):
                raise trouble or UnavailableError(f"no operator has taken up run {run.name}; {NO_OPERATOR}")
            if time.monotonic() > limit and ready:
                raise UnavailableError(f"stopped waiting for run {run.name}, which is {status.phase}: {ready.message}")
            time.sleep(POLL_SECONDS)


def _look(cluster: Cluster, run: EvalRun) -> tuple[EvalRun, UnavailableError | None]:
    try:
        body: Body | None = cluster.api.get(cluster.path(EvalRun, run.name))
    except UnavailableError as error:
        if isinstance(error, ApiError) and error.status in (401, 403):
            raise
        return run, error
    if body is None or body["metadata"]["uid"] != run.metadata.uid or "deletionTimestamp" in body["metadata"]:
        raise UnavailableError(f"run {run.name} was deleted, so it has no verdict")
    return read(EvalRun, body), None


def _conclusion(cluster: Cluster, run: EvalRun) -> Conclusion | None:
    """For its worst cases. The verdict stands without them."""
    if run.status.summary is None or run.status.summary.passed == run.status.summary.results:
        return None
    try:
        return cluster.evidence().run(run.metadata.uid).conclusion()
    except UnavailableError as error:
        print(f"The worst cases cannot be shown: {printable(str(error))}", file=sys.stderr)
        return None
