"""Records which image a run's candidate really was. A tag can move between one shard's pull and the next."""

import asyncio
import re
import time

from evalops.api.plan import Ending, PulledImage
from evalops.gateway.identity import Identities, Runner
from evalops.gateway.replies import RefusedError
from evalops.gateway.runs import LiveRun
from evalops.kube.api import Body
from evalops.kube.names import TARGET_CONTAINER

RECHECK_SECONDS = 3  # a sidecar that restarts may pull again
_DIGEST = re.compile(r"(?:^|@|://)(sha(?:256|512):[0-9a-f]{64,128})$")


def digest_in(image: str) -> str | None:
    """Of a reference or an imageID: NAME@DIGEST, behind a scheme or not, or a loaded image's bare ID."""
    found = _DIGEST.search(image)
    return found[1] if found else None


def _pulled(pod: Body) -> str | None:
    statuses = pod.get("status", {}).get("initContainerStatuses", ())
    return next((each.get("imageID") for each in statuses if each["name"] == TARGET_CONTAINER), None)


async def confirm_image(identities: Identities, runner: Runner, run: LiveRun) -> None:
    """Before a batch is taken. Ends the run if the pod has another image than the one on record."""
    if (sidecar := run.ledger.plan.spec.target.sidecar) is None:
        return
    # The runtime holds an image to the digest in its reference, but may report another name that it has for it.
    reference = str(sidecar.image)
    digest = digest_in(reference)
    if runner.pod in run.confirmed and (digest or time.monotonic() - run.confirmed[runner.pod] < RECHECK_SECONDS):
        return
    if digest is None:
        if not (pulled := _pulled(await identities.pod_of(runner) or {})):
            raise RefusedError(503, "the pod's status does not name the pulled image yet")
        digest = digest_in(pulled) or pulled
    recorded = await asyncio.to_thread(run.evidence.save_image, PulledImage(reference=reference, digest=digest))
    if recorded.digest != digest:
        message = f"shards pulled both {recorded.digest} and {digest} for {reference}; name it by digest"
        await asyncio.to_thread(run.ledger.end, Ending.failed("ImageChanged", message))
        return
    run.confirmed[runner.pod] = time.monotonic()
