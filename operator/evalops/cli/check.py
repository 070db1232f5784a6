"""`evalops check`."""

import time
from typing import Annotated, Literal

import msgspec
import typer
from pydantic import ValidationError

from evalops.api.problems import problems_in
from evalops.api.promotion import Answer, Question
from evalops.cli.options import DEFAULT_STORE, NamespaceOption, StoreOption, open_evidence
from evalops.errors import InputError
from evalops.lifecycle.approvals import unapproved
from evalops.lifecycle.history import History, judgement
from evalops.lifecycle.promotion import answer, newest, refusal
from evalops.lifecycle.statuses import ExitCode
from evalops.store.evidence import Evidence
from evalops.text import printable, quote


def check(
    gate: Annotated[str, typer.Option(help="The Gate to be promoted under.")],
    image: Annotated[str | None, typer.Option(help="The candidate's image, as repository@sha256:…")] = None,
    components: Annotated[
        list[str] | None, typer.Option("--component", metavar="NAME=VALUE", help="A component of the candidate.")
    ] = None,
    scope: Annotated[str | None, typer.Option(help="Where it goes, for a limitedGo.")] = None,
    max_age: Annotated[str | None, typer.Option(metavar="DURATION", help="Refuse answers older than this.")] = None,
    monitor: Annotated[str | None, typer.Option(help="An EvalTask over traces that must be green and fresh.")] = None,
    namespace: NamespaceOption = None,
    store: StoreOption = DEFAULT_STORE,
    output: Annotated[Literal["text", "json"], typer.Option("--output", "-o", help="json prints the answer.")] = "text",
) -> None:
    """Ask whether a candidate may be promoted, by its newest result. Exits with 0 only for a yes."""
    try:
        named = _pairs(components or [])
        question = Question(gate=gate, image=image, components=named, scope=scope, max_age=max_age, monitor=monitor)
    except ValidationError as error:
        raise InputError("\n".join(map(str, problems_in(error, Question)))) from None
    given = _ask_store(question, open_evidence(store)) if namespace is None else _ask_cluster(question, namespace)
    if output == "json":
        typer.echo(msgspec.json.encode(given.dump()))
    else:
        typer.echo(f"{'yes' if given.allowed else 'no'} ({given.reason}): {printable(given.message)}")
    codes = {"ApprovalRequired": ExitCode.WAITING, "Error": ExitCode.ERROR, "Pending": ExitCode.ERROR}
    raise typer.Exit(ExitCode.PROMOTE if given.allowed else codes.get(given.reason, ExitCode.BLOCKED))


def _pairs(components: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for component in components:
        name, _, value = component.partition("=")
        if not (name and value) or pairs.setdefault(name, value) != value:
            raise InputError(f"--component takes one value for each name, as gitSha=3f2a9c1, not {quote(component)}")
    return pairs


def _ask_store(question: Question, evidence: Evidence) -> Answer:
    if question.monitor:
        raise InputError("only a cluster has monitors; ask it with -n NAMESPACE")
    if question.image:
        raise InputError("only a cluster pulls images; ask it with -n NAMESPACE, or name the candidate by --component")
    found = newest(question, History().entries(evidence))
    if isinstance(found, Answer):
        return found
    if (judged := judgement(evidence.run(found.uid), question.gate)) is None:
        return refusal("Pending", f"run {found.name} has no verdict yet", found)
    return answer(question, found, *judged, unapproved(judged[1]), time.time())


def _ask_cluster(question: Question, namespace: str) -> Answer:
    from evalops.cli.cluster import Cluster
    from evalops.kube.api import ApiError
    from evalops.kube.gateway import Gateway
    from evalops.kube.names import READER_ACCOUNT

    cluster = Cluster(namespace)
    gateway = Gateway(cluster.api, cluster.namespace, READER_ACCOUNT)
    try:
        return Answer.model_validate(gateway.send("POST", "checks", msgspec.json.encode(question.dump())).json())
    except ApiError as error:
        if error.details.get("allowed") is not False:
            raise
        return Answer.model_validate(error.details)
