"""Reconciles the kinds whose spec is all there is to them: Providers, Evaluators and Gates."""

from evalops.api.base import Resource
from evalops.controller import tasks
from evalops.controller.context import Context
from evalops.controller.objects import status_model, status_of
from evalops.controller.queue import RESYNC_SECONDS, Key
from evalops.errors import InputError
from evalops.lifecycle.conditions import Health
from evalops.planning.resolve import digest_of_object


class Definitions:
    def __init__(self, context: Context, kind: type[Resource]) -> None:
        self._context, self._kind = context, kind
        self._vetted: dict[Key, tuple[tuple[str, int], Health, str | None]] = {}

    async def reconcile(self, key: Key) -> float | None:
        context = self._context
        if (body := await context.fetch(self._kind, key)) is None:
            self._vetted.pop(key, None)
            return None
        edition = (body["metadata"]["uid"], body["metadata"]["generation"])
        if key not in self._vetted or self._vetted[key][0] != edition:
            try:
                digest = digest_of_object(await context.workers.call(key.namespace, tasks.vet, body))
                self._vetted[key] = (edition, Health("Ready", "Valid", "runs can use it"), digest)
            except InputError as error:
                self._vetted[key] = (edition, Health("Stalled", "Invalid", str(error)), None)
        _, health, digest = self._vetted[key]
        model = status_model(self._kind)
        status = model(**health.fields(edition[1], status_of(body, model)), digest=digest)
        await context.report(self._kind, body, status)
        await context.accounts.ensure(key.namespace)
        return RESYNC_SECONDS
