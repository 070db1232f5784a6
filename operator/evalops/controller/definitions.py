"""Reconciles Providers, Evaluators and Gates. Apart from a judge's calibration, the spec is all there is to them."""

from typing import Any

from evalops.api.base import Resource
from evalops.api.evaluator import Evaluator
from evalops.controller.calibrations import calibrate
from evalops.controller.context import Context
from evalops.controller.objects import status_model, status_of
from evalops.controller.queue import RESYNC_SECONDS, Key
from evalops.controller.workers import chores
from evalops.errors import InputError
from evalops.lifecycle.calibration import needs_calibration
from evalops.lifecycle.conditions import Health
from evalops.planning.resolve import digest_of_object


class Definitions:
    def __init__(self, context: Context, kind: type[Resource]) -> None:
        self._context, self._kind = context, kind
        self._vetted: dict[Key, tuple[tuple[str, int], Health, str | None]] = {}
        self._judges = context.judges if kind is Evaluator else {}

    async def reconcile(self, key: Key) -> float | None:
        context = self._context
        if (body := await context.fetch(self._kind, key)) is None:
            self._vetted.pop(key, None)
            self._judges.pop(key, None)
            return None
        edition = (body["metadata"]["uid"], body["metadata"]["generation"])
        if key not in self._vetted or self._vetted[key][0] != edition:
            self._judges.pop(key, None)
            try:
                found = await context.workers.call(key.namespace, chores.vet, body)
                self._vetted[key] = (edition, Health("Ready", "Valid", "runs can use it"), digest_of_object(found))
                if isinstance(found, Evaluator) and needs_calibration(found):
                    self._judges[key] = found
            except InputError as error:
                self._vetted[key] = (edition, Health("Stalled", "Invalid", str(error)), None)
        _, health, digest = self._vetted[key]
        fields: dict[str, Any] = {"digest": digest}
        delay = RESYNC_SECONDS
        if key in self._judges and "deletionTimestamp" not in body["metadata"]:
            health, fields["calibration"], delay = await calibrate(context, self._judges[key])
        model = status_model(self._kind)
        status = model(**health.fields(edition[1], status_of(body, model)), **fields)
        await context.report(self._kind, body, status)
        await context.accounts.ensure(key.namespace)
        return delay
