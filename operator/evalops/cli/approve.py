"""`evalops approve`."""

import re
import time
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer
from pydantic import ValidationError
from tenacity import RetryError, Retrying, retry_if_result, stop_after_delay, wait_fixed

from evalops.api import API_VERSION
from evalops.api.approval import RESULT_NAME_PATTERN, Approval, ApprovalSpec, ApprovalTerms, ApprovedDecision
from evalops.api.base import Metadata, timestamp
from evalops.api.fields import DURATION_PATTERN, PATTERN_ADVICE, seconds
from evalops.api.gate_result import GateResult
from evalops.api.problems import problems_in
from evalops.cli.cluster import Cluster, read
from evalops.cli.options import NamespaceOption
from evalops.errors import InputError, UnavailableError
from evalops.kube.api import ApiError, owner_reference, user_of
from evalops.kube.gateway import NO_OPERATOR, PATIENCE_SECONDS
from evalops.lifecycle.approvals import Hearing, failing_rules, obstacle
from evalops.lifecycle.conditions import Health, health_of
from evalops.text import printable, quote

_DEFAULT_SECONDS = 7 * 86400
_WITHIN_LIMIT = 0.99  # the limit is measured from the API server's clock, which may lag behind this one


def approve(
    name: Annotated[str, typer.Argument(metavar="RUN.GATE", help="A GateResult.")],
    reason: Annotated[str, typer.Option(help="Why the failures are acceptable.")],
    rules: Annotated[list[str] | None, typer.Option("--rule", help="A failing rule. By default, all of them.")] = None,
    exception: Annotated[bool, typer.Option("--exception", help="Accept blocked rules, if the gate allows.")] = False,
    scope: Annotated[str | None, typer.Option(help="Approve for this scope only: a limitedGo.")] = None,
    conditions: Annotated[list[str] | None, typer.Option("--condition", help="What you ask in return.")] = None,
    duration: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="By default 7d, or the gate's limit if less.")
    ] = None,
    namespace: NamespaceOption = None,
) -> None:
    """Accept a GateResult's failing rules for a time, in your own name."""
    name = name.rpartition("/")[2]
    for given, pattern in ((name, RESULT_NAME_PATTERN), (duration, DURATION_PATTERN)):
        if given is not None and not re.fullmatch(pattern, given):
            raise InputError(f"{quote(given)} is not {PATTERN_ADVICE[pattern]}")
    cluster = Cluster(namespace)
    if (result := cluster.get(GateResult, name)) is None:
        raise InputError(f"namespace {cluster.namespace} has no GateResult {name}")
    if (verdict := result.verdict()) is None:
        raise InputError(f"run {result.spec.run} has not finished, so there is nothing to approve yet")
    if found := obstacle(verdict, terms := result.spec.approval):
        raise InputError(f"{name}: {found[1]}")
    assert terms
    user, groups = _identity(cluster, terms)
    lasting = seconds(duration) if duration else min(_DEFAULT_SECONDS, seconds(terms.max_duration) * _WITHIN_LIMIT)
    now = datetime.now(UTC)
    decision: ApprovedDecision = "exception" if exception else "limitedGo" if scope else "conditionalGo"
    try:
        spec = ApprovalSpec(
            gate_result=name,
            gate_result_uid=result.metadata.uid,
            approver=user,
            groups=groups,
            rules=rules or list(failing_rules(verdict)),
            decision=decision,
            scope=scope,
            conditions=conditions or [],
            reason=reason,
            expires_at=timestamp(now + timedelta(seconds=min(lasting, 1e10))),
        )
    except ValidationError as error:
        raise InputError("\n".join(map(str, problems_in(error, ApprovalSpec)))) from None
    draft = Approval(metadata=Metadata(name="draft", creation_timestamp=timestamp(now)), spec=spec)
    if (foreseen := Hearing(verdict, terms, result.metadata.uid, 0, time.time()).standing(draft)).state != "Ready":
        raise InputError(f"this would not count: {foreseen.message}")
    made = _create(cluster, result, spec)
    standing = _standing(cluster, made)
    if standing.state != "Ready":
        raise UnavailableError(f"approval/{made.name} does not count: {standing.message}")
    typer.echo(printable(f"approval/{made.name} {standing.message}"))


def _identity(cluster: Cluster, terms: ApprovalTerms) -> tuple[str, list[str]]:
    user = user_of(cluster.api)
    if not (groups := [group for group in terms.groups if group in user.get("groups", ())]):
        raise InputError(f"{user['username']} is in none of the gate's approving groups: {', '.join(terms.groups)}")
    return user["username"], groups


def _create(cluster: Cluster, result: GateResult, spec: ApprovalSpec) -> Approval:
    metadata = {"generateName": f"{result.spec.run}-", "ownerReferences": [owner_reference(result)]}
    body = {"apiVersion": API_VERSION, "kind": "Approval", "metadata": metadata, "spec": spec.dump()}
    try:
        return read(Approval, cluster.api.call("POST", cluster.path(Approval), body))
    except ApiError as error:
        if error.status == 403:
            raise UnavailableError(f"{error}; ask for the ClusterRole evalops-approver in this namespace") from None
        raise


def _standing(cluster: Cluster, approval: Approval) -> Health:
    def look() -> Health | None:
        return health_of((cluster.get(Approval, approval.name) or approval).status)

    patiently = Retrying(
        retry=retry_if_result(lambda seen: seen is None), stop=stop_after_delay(PATIENCE_SECONDS), wait=wait_fixed(0.1)
    )
    try:
        standing = patiently(look)
    except RetryError:
        raise UnavailableError(f"approval/{approval.name} is made, but no operator read it; {NO_OPERATOR}") from None
    assert standing
    return standing
