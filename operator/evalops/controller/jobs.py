"""The Job that carries out a run. No I/O."""

import math
from dataclasses import dataclass, field
from typing import Any

from evalops.api.base import Resource
from evalops.api.execution import Execution, Resources
from evalops.api.fields import seconds
from evalops.api.plan import Plan
from evalops.controller.settings import Settings
from evalops.errors import InputError
from evalops.facilities import credential_variable
from evalops.kube.api import Body, owner_reference, quantity
from evalops.kube.names import MANAGED, RUN_LABEL, RUNNER_ACCOUNT, RUNNER_AUDIENCE, job_name
from evalops.runner.__main__ import STOPPED
from evalops.text import quote

RUNNER = "runner"
UID = 65532
_TOKEN_FOLDER = "/var/run/secrets/evalops.io"
_MAX_SECONDS = 2**31 - 1

RESTRICTED = {"allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}


@dataclass(frozen=True)
class Duty:
    """What sets one of the operator's Jobs apart from another."""

    execution: Execution
    labels: dict[str, str]
    shards: int = 1
    parallelism: int = 1
    env: list[Body] = field(default_factory=list)


def merged_resources(defaults: dict[str, dict[str, Any]], wanted: Resources) -> Body:
    """A default gives way where it would contradict what the run asks for."""
    requests, limits = dict(defaults.get("requests", {})), dict(defaults.get("limits", {}))
    for name, amount in (*wanted.requests.items(), *wanted.limits.items()):
        try:
            quantity(amount)
        except ValueError:
            raise InputError(f"spec.execution.resources: {name} is {quote(amount)}, not like 500m or 2Gi") from None
    for name, amount in wanted.requests.items():
        if name in limits:
            limits[name] = max(limits[name], amount, key=quantity)
    for name, amount in wanted.limits.items():
        if name in requests:
            requests[name] = min(requests[name], amount, key=quantity)
    return {"requests": requests | wanted.requests, "limits": limits | wanted.limits}


def run_job(run: Resource, plan: Plan, settings: Settings) -> Body:
    credentials = [
        {"name": credential_variable(provider.name), "valueFrom": {"secretKeyRef": credential.secret_key_ref.dump()}}
        for provider in plan.inputs.providers
        if (credential := provider.spec.credential) and credential.secret_key_ref
    ]
    duty = Duty(plan.spec.execution, {RUN_LABEL: run.name}, plan.shards, plan.parallelism, credentials)
    return job(run, duty, settings)


def job(owner: Resource, duty: Duty, settings: Settings) -> Body:
    # None of the owner's labels: GitOps tools would take the Job for one of their own, and prune it.
    labels = MANAGED | duty.labels
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": job_name(owner.name, owner.metadata.uid),
            "namespace": owner.metadata.namespace,
            "labels": labels,
            "ownerReferences": [owner_reference(owner)],
        },
        "spec": {
            "completionMode": "Indexed",
            "completions": duty.shards,
            "parallelism": duty.parallelism,
            # The operator holds each shard to its own retries. backoffLimitPerIndex would keep a deleted pod until
            # its replacement exists, and a namespace that is being deleted would then wait for that pod for good.
            "backoffLimit": duty.execution.retries * duty.shards,
            # The operator ends the run first. This stops the pods if the operator is away.
            "activeDeadlineSeconds": min(math.ceil(seconds(duty.execution.deadline)) + 30, _MAX_SECONDS),
            "ttlSecondsAfterFinished": settings.runner.keep_job_seconds,
            "podFailurePolicy": {
                "rules": [
                    {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]},
                    {
                        "action": "Ignore",
                        "onExitCodes": {"containerName": RUNNER, "operator": "In", "values": [STOPPED]},
                    },
                ]
            },
            "template": {"metadata": {"labels": labels}, "spec": _pod(duty, settings)},
        },
    }


def _pod(duty: Duty, settings: Settings) -> Body:
    token = {"serviceAccountToken": {"audience": RUNNER_AUDIENCE, "expirationSeconds": 3600, "path": "token"}}
    return {
        **duty.execution.pod.dump(),
        "restartPolicy": "Never",
        "serviceAccountName": RUNNER_ACCOUNT,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": UID,
            "runAsGroup": UID,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [_runner(duty, settings)],
        "volumes": [
            {"name": "token", "projected": {"sources": [token]}},
            {"name": "tmp", "emptyDir": {"sizeLimit": settings.runner.tmp_size}},
        ],
    }


def _runner(duty: Duty, settings: Settings) -> Body:
    return {
        "name": RUNNER,
        "image": settings.runner.image,
        "imagePullPolicy": settings.runner.image_pull_policy,
        "env": [
            {"name": "EVALOPS_GATEWAY", "value": settings.gateway_url},
            {"name": "EVALOPS_TOKEN", "value": f"{_TOKEN_FOLDER}/token"},
            *duty.env,
        ],
        "resources": merged_resources(settings.runner.resources, duty.execution.resources),
        "securityContext": RESTRICTED,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [
            {"name": "token", "mountPath": _TOKEN_FOLDER, "readOnly": True},
            {"name": "tmp", "mountPath": "/tmp"},
        ],
    }
