"""The Job that carries out a run."""

import math
from dataclasses import dataclass, field

from evalops.api.base import Resource
from evalops.api.execution import Execution
from evalops.api.fields import seconds
from evalops.api.plan import Plan
from evalops.controller.pods.sidecars import RESTRICTED, Sidecar, merged_resources, sidecars_of, variable
from evalops.controller.settings import Settings
from evalops.facilities import credential_variable
from evalops.kube.api import Body, owner_reference
from evalops.kube.names import MANAGED, RUN_LABEL, RUNNER_ACCOUNT, RUNNER_AUDIENCE, job_name
from evalops.runner.__main__ import STOPPED
from evalops.targets.sidecar import secrets_to_redact

RUNNER = "runner"
UID = 65532
_TOKEN_FOLDER = "/var/run/secrets/evalops.io"
_MAX_SECONDS = 2**31 - 1


@dataclass(frozen=True)
class Duty:
    """What sets one of the operator's Jobs apart from another."""

    execution: Execution
    labels: dict[str, str]
    shards: int = 1
    parallelism: int = 1
    env: list[Body] = field(default_factory=list)
    sidecars: list[Sidecar] = field(default_factory=list)


def run_job(run: Resource, plan: Plan, settings: Settings) -> Body:
    """Raises InputError if the plan gives no pod."""
    credentials = {
        credential_variable(provider.name): credential.secret_key_ref
        for provider in plan.inputs.providers
        if (credential := provider.spec.credential) and credential.secret_key_ref
    }
    env = [variable(name, secret) for name, secret in (credentials | secrets_to_redact(plan)).items()]
    labels = {RUN_LABEL: run.name}
    duty = Duty(plan.spec.execution, labels, plan.shards, plan.parallelism, env, sidecars_of(plan, settings))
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
    pulling = dict.fromkeys(
        each.name for each in (*settings.runner.image_pull_secrets, *duty.execution.pod.image_pull_secrets)
    )
    return {
        **duty.execution.pod.dump(),
        "imagePullSecrets": [{"name": name} for name in pulling],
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
        **({"initContainers": [sidecar.container for sidecar in duty.sidecars]} if duty.sidecars else {}),
        "containers": [_runner(duty, settings)],
        "volumes": [
            {"name": "token", "projected": {"sources": [token]}},
            {"name": "tmp", "emptyDir": {"sizeLimit": settings.runner.tmp_size}},
            *(volume for sidecar in duty.sidecars for volume in sidecar.volumes),
        ],
    }


def _runner(duty: Duty, settings: Settings) -> Body:
    authority = settings.gateway_authority()
    return {
        "name": RUNNER,
        "image": settings.runner.image,
        "imagePullPolicy": settings.runner.image_pull_policy,
        "env": [
            {"name": "EVALOPS_GATEWAY", "value": settings.gateway_url},
            {"name": "EVALOPS_TOKEN", "value": f"{_TOKEN_FOLDER}/token"},
            *([{"name": "EVALOPS_GATEWAY_CA", "value": authority}] if authority else []),
            *duty.env,
        ],
        "resources": merged_resources(settings.runner.resources, duty.execution.resources),
        "securityContext": RESTRICTED,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [
            {"name": "token", "mountPath": _TOKEN_FOLDER, "readOnly": True},
            {"name": "tmp", "mountPath": "/tmp"},
            *(mount for sidecar in duty.sidecars for mount in sidecar.shared),
        ],
    }
