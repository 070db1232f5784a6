"""`evalops wait`."""

import re
import sys
import time
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from evalops.api.base import Resource, moment
from evalops.api.fields import DURATION_PATTERN, PATTERN_ADVICE, seconds
from evalops.api.kinds import KINDS
from evalops.api.plan import Conclusion
from evalops.api.run import EvalRun, EvalRunSpec
from evalops.api.task import EvalTask, TaskInput
from evalops.cli.cluster import Cluster, checked_name, read
from evalops.cli.options import NamespaceOption, Output
from evalops.cli.progress import progress_bar
from evalops.errors import InputError, UnavailableError
from evalops.kube.api import ApiError, Body, is_observed
from evalops.kube.gateway import NO_OPERATOR
from evalops.lifecycle.conditions import health_of
from evalops.lifecycle.statuses import exit_code
from evalops.reports.terminal import describe_run, object_list
from evalops.text import printable, quote

POLL_SECONDS = 0.2
UNANSWERED_SECONDS = 60  # for an operator to take up a run, or the API server to come back

Timeout = Annotated[
    str | None, typer.Option(metavar="DURATION", help="Stop waiting after this long. By default, the run's deadlines.")
]


def wait(
    name: Annotated[str, typer.Argument(help="An EvalRun or an EvalTask. evaltask/NAME means the task.")],
    namespace: NamespaceOption = None,
    output: Output = "text",
    timeout: Timeout = None,
) -> None:
    """Wait for a run on the cluster to end, and show its verdict."""
    kind, _, name = name.rpartition("/")
    name, limit = checked_name(name, "the run's name"), limit_of(timeout)
    cluster, means_task = Cluster(namespace), "task" in kind.lower()
    if means_task or (run := cluster.get(EvalRun, name)) is None:
        if (kind and not means_task) or cluster.get(EvalTask, name) is None:
            raise InputError(f"namespace {cluster.namespace} has no {'EvalTask' if means_task else 'EvalRun'} {name}")
        run = run_of_task(cluster, name, limit)
    await_verdicts(cluster, [run], output, limit)


def run_of_task(cluster: Cluster, name: str, limit: float | None) -> EvalRun:
    """The run of the task's current inputs, once it has ended. It follows the task from one run to the next."""
    answered = time.monotonic()
    while True:
        if (task := cluster.get(EvalTask, name)) is None:
            raise UnavailableError(f"task {name} was deleted, so it has no verdict")
        limit = limit or _default_limit(task.spec.template.spec)
        health = health_of(task.status) if task.status.observed_generation == task.metadata.generation else None
        follows_run = health is not None and health.message.startswith("run ")
        if health and (not follows_run or all(_is_current(cluster, each) for each in task.status.inputs or ())):
            answered, current = time.monotonic(), task.status.run
            run = cluster.get(EvalRun, current.name) if current else None
            if run and current and follows_run and run.metadata.uid == current.uid and _rests(run):
                return run
            if health.state == "Stalled" and not follows_run:
                raise UnavailableError(f"task {name} has no run ({health.reason}): {health.message}")
        if time.monotonic() > min(limit, answered + UNANSWERED_SECONDS):
            state = health.message if health else f"no operator has taken it up; {NO_OPERATOR}"
            raise UnavailableError(f"stopped waiting for task {name}: {state}")
        time.sleep(POLL_SECONDS)


def _rests(run: EvalRun) -> bool:
    return bool(run.status.completed_at) or run.status.phase == "Reviewing"


def _is_current(cluster: Cluster, used: TaskInput) -> bool:
    """An edit of an input alone leaves the task's generation as it was."""
    body = cluster.api.get(cluster.path(KINDS[used.kind], used.name))
    if body is None or not is_observed(body):
        return False
    return (body["status"].get("digest"), body["spec"].get("stage")) == (used.digest, used.stage)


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
        for result in results:
            if (expiry := result.status.expires_at) and moment(expiry) <= time.time():
                raise UnavailableError(f"the approval of {result.name} expired at {expiry}, and its status lags behind")
        objects += [run, *results]
        if output == "text":
            typer.echo(describe_run(run, results, _conclusion(cluster, run), f" -n {cluster.namespace}"))
    if output == "json":
        sys.stdout.buffer.write(object_list(objects))
    raise typer.Exit(exit_code(ended))


def _default_limit(spec: EvalRunSpec) -> float:
    """The operator keeps a run's deadlines, so this one passes only if the operator has gone."""
    return time.monotonic() + seconds(spec.execution.start_deadline) + 2 * seconds(spec.execution.deadline) + 3600


def _ended(cluster: Cluster, run: EvalRun, limit: float | None, while_pending: Callable[[], None]) -> EvalRun:
    answered, said = time.monotonic(), ""
    limit = limit or _default_limit(run.spec)
    with progress_bar(run.name) as show:
        while True:
            run, trouble = _look(cluster, run)
            status, ready = run.status, run.status.condition("Ready")
            if trouble is None and ready and status.observed_generation == run.metadata.generation:
                answered = time.monotonic()
                if status.completed_at or status.phase in ("Failed", "Reviewing"):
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
