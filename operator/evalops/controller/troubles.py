"""Why a Job's pods are not working, in words that say what to fix. No I/O."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalops.kube.api import Body
from evalops.kube.names import SHARD_INDEX
from evalops.runner.__main__ import STOPPED

_IMAGE = ("ImageUnavailable", "correct the image, or set execution.pod.imagePullSecrets")
_WAITING = {
    "ErrImagePull": _IMAGE,
    "ImagePullBackOff": _IMAGE,
    "ErrImageNeverPull": _IMAGE,
    "InvalidImageName": _IMAGE,
    "CreateContainerConfigError": ("ConfigurationMissing", "add it, or correct the Provider's credential"),
    "CreateContainerError": ("ContainerRefused", "see `kubectl describe pod`"),
}


@dataclass(frozen=True)
class Trouble:
    reason: str
    message: str


STARTING = Trouble("PodsStarting", "its pods are starting")


def true_condition(body: Body, kind: str) -> Body | None:
    conditions = body.get("status", {}).get("conditions", ())
    return next((found for found in conditions if found["type"] == kind and found["status"] == "True"), None)


def refused(message: str) -> Trouble:
    reason = "QuotaExceeded" if "quota" in message else "PodsRefused"
    return Trouble(reason, f"its pods cannot be created: {message}")


def _containers(pod: Body) -> list[Body]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]


def _obstacles(pod: Body) -> Iterator[Trouble]:
    name = pod["metadata"]["name"]
    for condition in pod["status"].get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            advice = "change execution.resources or execution.pod"
            yield Trouble("Unschedulable", f"pod {name} has no node: {condition.get('message', '')} ({advice})")
    for container in _containers(pod):
        if (waiting := container["state"].get("waiting", {})).get("reason") in _WAITING:
            reason, advice = _WAITING[waiting["reason"]]
            # The kubelet's words on a pull alternate, and each change would be a write.
            cause = f"image {container['image']} cannot be pulled" if reason == _IMAGE[0] else waiting.get("message")
            yield Trouble(reason, f"pod {name} cannot start: {cause}; {advice}")


def _was_disrupted(pod: Body) -> bool:
    exits = {container["state"].get("terminated", {}).get("exitCode") for container in _containers(pod)}
    return STOPPED in exits or true_condition(pod, "DisruptionTarget") is not None


def most_failures(pods: Sequence[Body]) -> int:
    """Of any one shard, counted as the Job's failure policy counts them."""
    failed = (pod for pod in pods if pod["status"].get("phase") == "Failed" and not _was_disrupted(pod))
    return max(Counter(pod["metadata"].get("annotations", {}).get(SHARD_INDEX) for pod in failed).values(), default=0)


def last_failure(pods: Sequence[Body]) -> str | None:
    for pod in sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True):
        name, status = pod["metadata"]["name"], pod["status"]
        if status.get("phase") != "Failed":
            continue
        if status.get("message"):
            return f"pod {name} failed: {status['message']}"
        for container in _containers(pod):
            ended = container["state"].get("terminated", {})
            if ended.get("reason") == "OOMKilled":
                return f"pod {name} ran out of memory; raise execution.resources.limits.memory, or lower concurrency"
            if ended.get("exitCode"):
                last_line = "".join(ended.get("message", "").strip().splitlines()[-1:])
                return f"pod {name} exited with {ended['exitCode']}: {last_line or 'see its log'}"
    return None


def diagnose(pods: Sequence[Body], job_events: Sequence[Body]) -> Trouble:
    """For a Job from which no runner is being heard."""
    active = [pod for pod in pods if pod["status"].get("phase") in ("Pending", "Running")]
    if obstacle := next((obstacle for pod in active for obstacle in _obstacles(pod)), None):
        return obstacle
    if active:
        return STARTING
    if refusals := [event for event in job_events if event.get("reason") == "FailedCreate"]:
        # Each attempt names another pod, which is left out so that the status stays the same.
        latest = max(refusals, key=lambda event: event.get("lastTimestamp") or "")
        return refused(latest["message"].rpartition("is forbidden: ")[2])
    if failure := last_failure(pods):
        return Trouble("PodsRestarting", f"{failure}; it will be replaced")
    return STARTING
