"""Records which image a run's candidate really was. A tag can move between one shard's pull and the next."""

import asyncio

from evalops.api.plan import Ending, PulledImage
from evalops.gateway.identity import Identities, Runner
from evalops.gateway.replies import RefusedError
from evalops.gateway.runs import LiveRun
from evalops.kube.names import TARGET_CONTAINER


async def confirm_image(identities: Identities, runner: Runner, run: LiveRun) -> None:
    """Before each batch is taken, so that no result counts that came from another image."""
    if (sidecar := run.ledger.plan.spec.target.sidecar) is None:
        return
    pod = await identities.pod_of(runner) or {}
    statuses = pod.get("status", {}).get("initContainerStatuses", ())
    pulled = next((each.get("imageID") for each in statuses if each["name"] == TARGET_CONTAINER), None)
    if not pulled:
        raise RefusedError(503, "the pod's status does not name the pulled image yet")
    seen = PulledImage(reference=str(sidecar.image), digest=pulled.rpartition("@")[2])
    recorded = await asyncio.to_thread(run.evidence.save_image, seen)
    if recorded.digest != seen.digest:
        message = f"shards pulled both {recorded.digest} and {seen.digest} for {sidecar.image}; name it by digest"
        await asyncio.to_thread(run.ledger.end, Ending.failed("ImageChanged", message))
