"""Why a Job's pods are not working, in words that say what to fix. No I/O."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from evalops.api.base import moment
from evalops.gateway.crashes import Crash
from evalops.kube.api import Body, quantity
from evalops.kube.names import SHARD_INDEX
from evalops.runner.__main__ import STOPPED

CALLING_SECONDS = 15  # by then a runner that has started has called the gateway
_SIGKILL = 137
_QUOTA = re.compile(r"exceeded quota: ([^,]+), requested: (\S+), used: \S+, limited: (\S+)")
_IMAGE = ("ImageUnavailable", "correct the image, or set execution.pod.imagePullSecrets")
_WAITING = {
    "ErrImagePull": _IMAGE,
    "ImagePullBackOff": _IMAGE,
    "ErrImageNeverPull": _IMAGE,
    "InvalidImageName": _IMAGE,
    "CreateContainerConfigError": (
        "ConfigurationMissing",
        "add it, or correct the Provider's credential or the target's env",
    ),
    "CreateContainerError": ("ContainerRefused", "see `kubectl describe pod`"),
}


@dataclass(frozen=True)
class Trouble:
    reason: str
    message: str
    is_queue: bool = False  # it only has to wait for its turn


STARTING = Trouble("PodsStarting", "its pods are starting")


def true_condition(body: Body, kind: str) -> Body | None:
    conditions = body.get("status", {}).get("conditions", ())
    return next((found for found in conditions if found["type"] == kind and found["status"] == "True"), None)


def refused(message: str) -> Trouble:
    if exceeded := _QUOTA.search(message):
        asked, limited = (dict(each.split("=") for each in exceeded[group].split(",")) for group in (2, 3))
        if all(quantity(amount) <= quantity(limited[name]) for name, amount in asked.items()):
            # Without what is used, which would change the status at each attempt.
            return Trouble("ResourceQuota", f"ResourceQuota {exceeded[1]} has no room for {exceeded[2]} yet", True)
    if "quota" in message:
        advice = "change execution.resources, or have the ResourceQuota raised"
        return Trouble("QuotaExceeded", f"its pods cannot be created: {message}; {advice}")
    is_range = re.search(r"per (Container|Pod) is", message)
    advice = "; set execution.resources within the namespace's LimitRange" if is_range else ""
    return Trouble("PodsRefused", f"its pods cannot be created: {message}{advice}")


def is_active(pod: Body) -> bool:
    return pod["status"].get("phase") in ("Pending", "Running")


def shard_of(pod: Body) -> int:
    return int(pod["metadata"].get("annotations", {}).get(SHARD_INDEX, -1))


def _how_it_ended(ended: Body, memory: str) -> str:
    if ended.get("reason") == "OOMKilled":
        return f"ran out of memory; raise {memory}.limits.memory, or lower concurrency"
    last_line = "".join(ended.get("message", "").strip().splitlines()[-1:])
    return f"exited with {ended['exitCode']}: {last_line or 'see its log'}"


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
    for sidecar in pod["status"].get("initContainerStatuses", ()):
        if sidecar.get("restartCount"):  # whatever its state, which changes at each try
            ended = sidecar["state"].get("terminated") or sidecar.get("lastState", {}).get("terminated")
            how = _how_it_ended(ended, "its resources") if ended else "was restarted; see its log"
            yield Trouble("SidecarCrashing", f"container {sidecar['name']} of pod {name} keeps stopping: it {how}")


def _runner_state(pod: Body, state: str) -> Body:
    found: Body = next((each["state"].get(state, {}) for each in pod["status"].get("containerStatuses", ())), {})
    return found


def _was_disrupted(pod: Body) -> bool:
    is_stopped = _runner_state(pod, "terminated").get("exitCode") == STOPPED or "deletionTimestamp" in pod["metadata"]
    return is_stopped or true_condition(pod, "DisruptionTarget") is not None


def _failed(pods: Sequence[Body]) -> list[Body]:
    failed = (pod for pod in pods if pod["status"].get("phase") == "Failed")
    return sorted(failed, key=lambda pod: pod["metadata"].get("creationTimestamp", ""))


def _failure(pod: Body) -> str:
    title, status, ended = f"pod {pod['metadata'].get('name')}", pod["status"], _runner_state(pod, "terminated")
    if status.get("reason") == "Evicted":
        advice = "raise execution.resources.requests, or the chart's tmpSize for a volume"
        return f"{title} was evicted: {status.get('message', '').strip()} ({advice})"
    if status.get("message"):
        return f"{title} failed: {status['message']}"
    return f"{title} {_how_it_ended(ended, 'execution.resources') if ended else 'failed; see its events'}"


def crashes(pods: Sequence[Body]) -> list[Crash]:
    """Oldest first. A pod that was pre-empted, drained or deleted has not crashed."""
    found = []
    for pod in (pod for pod in _failed(pods) if not _was_disrupted(pod)):
        ended = _runner_state(pod, "terminated")
        from_within = ended.get("reason") == "OOMKilled" or ended.get("exitCode", _SIGKILL) != _SIGKILL
        found.append(Crash(pod["metadata"].get("name", ""), shard_of(pod), _failure(pod), from_within))
    return found


def most_failures(pods: Sequence[Body], excused: Mapping[int, int] | None = None) -> int:
    """Of any one shard."""
    return max((Counter(crash.shard for crash in crashes(pods)) - Counter(excused)).values(), default=0)


def last_failure(pods: Sequence[Body]) -> str | None:
    return next(map(_failure, reversed(_failed(pods))), None)


def trouble_of(pod: Body, heard: float, now: float) -> Trouble:
    """Of an active pod whose shard is silent, and was last heard at `heard`."""
    if obstacle := next(_obstacles(pod), None):
        return obstacle
    name, started = pod["metadata"]["name"], _runner_state(pod, "running").get("startedAt")
    if not started or now - max(moment(started), heard) < CALLING_SECONDS:
        return STARTING
    route = "check DNS, and that no network policy keeps it from the operator's Service"
    if heard < moment(started):
        return Trouble("GatewayUnreachable", f"pod {name} runs and has not reached the gateway; {route}")
    return Trouble("PodsSilent", f"pod {name} no longer calls the gateway; see its containers' logs, and {route}")


def refusal_in(pods: Sequence[Body], job_events: Sequence[Body]) -> Trouble | None:
    """Unless a pod has been made since."""
    newest = max((pod["metadata"]["creationTimestamp"] for pod in pods), default="")
    refusals = [event for event in job_events if event.get("reason") == "FailedCreate"]
    latest = max(refusals, key=lambda event: event.get("lastTimestamp") or "", default=None)
    if latest is None or (latest.get("lastTimestamp") or newest) < newest:
        return None
    # Each attempt names another pod, which is left out so that the status stays the same.
    return refused(latest["message"].rpartition("is forbidden: ")[2])


def diagnose(pods: Sequence[Body], job_events: Sequence[Body]) -> Trouble:
    """For a Job from which no runner is being heard."""
    active = list(filter(is_active, pods))
    if obstacle := next((obstacle for pod in active for obstacle in _obstacles(pod)), None):
        return obstacle
    if active:
        return STARTING
    if refusal := refusal_in(pods, job_events):
        return refusal
    if failure := last_failure(pods):
        return Trouble("PodsRestarting", f"{failure}; it will be replaced")
    return STARTING
