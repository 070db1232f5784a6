"""Keeps each namespace's PromotionList equal to what promotion checks say, since admission cannot ask them."""

import time

from evalops.api import API_VERSION
from evalops.api.base import moment
from evalops.api.gate import Gate
from evalops.api.gate_result import GateResult
from evalops.api.promotion import LIST_NAME, Promotable, PromotionList, PromotionListStatus, Question
from evalops.api.run import EvalRun
from evalops.controller.context import Context
from evalops.controller.objects import status_of
from evalops.controller.queue import RESYNC_SECONDS, Key
from evalops.errors import InputError, UnavailableError
from evalops.kube.api import Collection
from evalops.kube.checks import Checks
from evalops.kube.names import MANAGED
from evalops.lifecycle.conditions import Health
from evalops.text import plural

MAX_IMAGES = 100
_RETRY_SECONDS = 10.0


class PromotionLists:
    def __init__(self, context: Context) -> None:
        self._context, self._checks = context, Checks(context.api)

    async def reconcile(self, key: Key) -> float | None:
        if key.name != LIST_NAME:
            return None
        body = await self._context.fetch(PromotionList, key)
        try:
            images = await self._promotable(key.namespace)
            health = Health("Ready", "Listed", f"{plural(len(images), 'image')} may be promoted")
        except (InputError, UnavailableError) as error:  # what was listed may no longer hold
            images, health = [], Health("Reconciling", "Retrying", str(error))
        delay = RESYNC_SECONDS if health.state == "Ready" else _RETRY_SECONDS
        if body is None:
            # With no list the policy refuses every write of a labelled Deployment, even one that changes no image.
            if not await self._context.api.items(Collection.of(Gate), key.namespace, limit="1"):
                return None
            metadata = {"name": key.name, "namespace": key.namespace, "labels": MANAGED}
            made = {"apiVersion": API_VERSION, "kind": "PromotionList", "metadata": metadata}
            body = await self._context.api.create(Collection.of(PromotionList), made)
        fields = health.fields(body["metadata"]["generation"], status_of(body, PromotionListStatus))
        await self._context.report(PromotionList, body, PromotionListStatus(**fields, images=images))
        return min([delay, *(moment(image.expires_at) - time.time() + 1 for image in images if image.expires_at)])

    async def _promotable(self, namespace: str) -> list[Promotable]:
        api, evidence = self._context.api, self._context.evidence(namespace)
        results = await api.items(Collection.of(GateResult), namespace)
        results.sort(key=lambda result: result["metadata"]["creationTimestamp"], reverse=True)
        hopeful = dict.fromkeys(
            (result["spec"]["gate"], result["status"]["image"]["digest"])
            for result in results
            if "image" in result["status"] and result["status"]["decision"] != "noGo"
        )
        runs = await api.items(Collection.of(EvalRun), namespace) if hopeful else []
        images: list[Promotable] = []
        for gate, digest in list(hopeful)[:MAX_IMAGES]:
            given = await self._checks.ask(evidence, Question(gate=gate, image=digest), runs)
            scopes: list[str | None] = [None] if given.allowed else [*(given.scopes or ())]
            images += (
                Promotable(gate=gate, digest=digest, run=str(given.run), scope=scope, expires_at=given.expires_at)
                for scope in scopes
            )
        return images[:MAX_IMAGES]
