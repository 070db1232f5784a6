"""Keeps the Job in being that fetches a Dataset's `url` or `object`. The operator fetches nothing itself."""

import re
from dataclasses import replace

import msgspec

from evalops.api.base import digest_of
from evalops.api.dataset import Dataset
from evalops.api.execution import Execution
from evalops.api.provider import ProviderSpec
from evalops.controller.context import Context
from evalops.controller.datasets.sources import ticket_for
from evalops.controller.pods.isolation import isolate
from evalops.controller.pods.jobs import Duty, job
from evalops.controller.pods.network import service_of
from evalops.controller.pods.sidecars import variable
from evalops.controller.pods.troubles import STARTING, diagnose, last_failure, refused, true_condition
from evalops.controller.policies.enforcement import Claims, constrained
from evalops.controller.policies.reconciler import read_rules
from evalops.controller.policies.rules import PolicyError
from evalops.controller.settings import Settings
from evalops.controller.workers import chores
from evalops.controller.workers.references import call_with_references
from evalops.datasets.limits import MAX_BYTES
from evalops.datasets.orders import ORDER_VARIABLE, TICKET_VARIABLE, Order, secret_variable
from evalops.errors import InputError
from evalops.kube.api import EVENTS, JOBS, PODS, ApiError, Body
from evalops.kube.names import DATASET_LABEL
from evalops.lifecycle.conditions import Health

RETRY_SECONDS = 600  # a failed Job stays this long, and is made anew when it has gone
_ORDER_ANNOTATION = "evalops.io/order"
_PUBLIC = ProviderSpec(protocol="http", url="https://any.invalid")  # a name's default egress is every public address
_FETCHING = Health("Reconciling", "Fetching", "its file is being fetched")


def fetch_job(dataset: Dataset, order: Order, ticket: str, settings: Settings) -> Body:
    secrets = order.provider.spec.secrets() if order.provider else {}
    env = [
        variable(ORDER_VARIABLE, msgspec.json.encode(order.dump()).decode()),
        variable(TICKET_VARIABLE, ticket),
        *(
            variable(secret_variable(role), each.secret_key_ref)
            for role, each in secrets.items()
            if each.secret_key_ref
        ),
    ]
    command = ["python", "-m", "evalops.runner.fetch"]
    duty = Duty(Execution(retries=0, deadline=settings.fetch.deadline), {DATASET_LABEL: dataset.name}, 1, 1, env)
    changes = {"tmp_size": str(MAX_BYTES + (64 << 20)), "keep_job_seconds": RETRY_SECONDS}
    if order.provider and order.provider.spec.s3:  # the runner's image cannot sign for S3
        changes["image"] = settings.fetch.s3_image
    made = job(dataset, duty, settings.model_copy(update={"runner": settings.runner.model_copy(update=changes)}))
    made["spec"]["template"]["spec"]["containers"][0]["command"] = command
    made["metadata"]["annotations"] = {_ORDER_ANNOTATION: digest_of(env)}
    return made


async def pursue(context: Context, body: Body) -> Health:
    """For a Dataset whose file has not arrived."""
    api, namespace = context.api, body["metadata"]["namespace"]
    named = [("Provider", source["provider"])] if (source := body["spec"]["source"].get("object")) else []
    try:
        outcome = await call_with_references(context, namespace, named, chores.order, body)
    except InputError as error:
        return Health("Stalled", "Invalid", str(error))
    if isinstance(outcome, chores.Waiting):
        return Health("Reconciling", "SourceMissing", outcome.message)
    wanted = fetch_job(*outcome, ticket_for(body), context.settings)
    if (found := await api.get(JOBS, namespace, wanted["metadata"]["name"])) is None:
        await context.accounts.ensure(namespace)
        try:
            return await _create(context, wanted, outcome[1])
        except PolicyError as error:
            return Health("Stalled", "PolicyViolation", str(error))
        except ApiError as error:
            if error.status not in (400, 403, 422):
                raise
            trouble = refused(str(error))
            return Health("Reconciling", trouble.reason, trouble.message)
    order = wanted["metadata"]["annotations"][_ORDER_ANNOTATION]
    if found["metadata"].get("annotations", {}).get(_ORDER_ANNOTATION) != order or true_condition(found, "Complete"):
        await api.delete(JOBS, found)
        return _FETCHING
    return await _health_of(context, found)


def destinations(order: Order, namespace: str) -> list[ProviderSpec]:
    """Public hosts, since downloads redirect. A tenant writes `url`, so it opens no Service of another namespace."""
    if order.provider:
        return [order.provider.spec, _PUBLIC]
    url = order.source.url.url if order.source.url else ""
    if (service := service_of(url, namespace)) and service.namespace != namespace:
        raise PolicyError("spec.source.url cannot reach another namespace; use source.object with a Provider for it")
    return [_PUBLIC.model_copy(update={"url": url}), _PUBLIC]


async def _create(context: Context, wanted: Body, order: Order) -> Health:
    namespace = wanted["metadata"]["namespace"]
    rules = await read_rules(context, namespace)
    secrets = order.provider.spec.secrets().values() if order.provider else ()
    rules = replace(rules, secrets=frozenset(each.secret_key_ref.name for each in secrets if each.secret_key_ref))
    image = wanted["spec"]["template"]["spec"]["containers"][0]["image"]
    allowed = constrained(wanted, rules, Claims(image, own_pull_secrets=context.settings.runner.image_pull_secrets))
    if trouble := await isolate(context, allowed, destinations(order, namespace)):
        return Health("Reconciling", trouble.reason, trouble.message)
    await context.api.create(JOBS, allowed)
    return _FETCHING


async def _health_of(context: Context, found: Body) -> Health:
    api, (namespace, name, uid) = context.api, (found["metadata"][key] for key in ("namespace", "name", "uid"))
    pods = await api.items(PODS, namespace, labelSelector=f"batch.kubernetes.io/controller-uid={uid}")
    failed, cause = true_condition(found, "Failed"), last_failure(pods)
    if failed and failed.get("reason") == "DeadlineExceeded":
        cause = f"it was not fetched within {context.settings.fetch.deadline}, the chart's fetch.deadline"
    if failed or (cause and found["status"].get("failed")):
        cause = re.sub(r"^pod \S+ exited with 1: ", "", cause or "its Job failed")
        again = f"It is tried again in {RETRY_SECONDS // 60} minutes, or when Job {name} is deleted"
        return Health("Stalled", "FetchFailed", f"spec.source: {cause}. {again}")
    events = await api.items(EVENTS, namespace, fieldSelector=f"involvedObject.uid={uid},reason=FailedCreate")
    trouble = diagnose(pods, events)
    return _FETCHING if trouble == STARTING else Health("Reconciling", trouble.reason, trouble.message)
