"""What all reconcilers share."""

import logging
import time
from collections import Counter, defaultdict
from typing import get_args

from evalops.api import API_VERSION
from evalops.api.base import Metadata, Resource, Status, timestamp
from evalops.api.evaluator import Evaluator
from evalops.api.run import FinalPhase
from evalops.controller.accounts import Accounts
from evalops.controller.monitoring.figures import figures_of, spending_of
from evalops.controller.objects import status_of
from evalops.controller.queue import Key, Queue
from evalops.controller.settings import Settings
from evalops.controller.workers.pool import Workers
from evalops.errors import UnavailableError
from evalops.gateway.runs import LiveRuns
from evalops.kube.api import EVENTS, AsyncApi, Body, Collection
from evalops.kube.names import CALIBRATION_LABEL
from evalops.lifecycle.conditions import Health, health_of
from evalops.metrics import SPENDING
from evalops.store import open_store
from evalops.store.evidence import Evidence

log = logging.getLogger(__name__)


class Sighting:
    """The little that is kept of a watched object. It may be stale, so it only decides whom to wake, and metrics."""

    def __init__(self, body: Body) -> None:
        metadata, status = body["metadata"], body.get("status", {})
        self.metadata = Metadata.model_construct(
            name=metadata["name"], uid=metadata["uid"], labels=dict(metadata.get("labels", {}))
        )
        self.edition = (metadata["uid"], metadata.get("generation"))
        self.phase: str = status.get("phase", "Pending")
        self.figures = figures_of(body)
        self.state = (self.edition, self.phase, status.get("observedGeneration"), tuple(metadata.get("finalizers", ())))


class Context:
    def __init__(self, settings: Settings, api: AsyncApi) -> None:
        self.settings, self.api = settings, api
        self.started = time.time()
        self.store = open_store(settings.store)
        self.workers = Workers(settings)
        self.accounts = Accounts(api, settings.gateway_service)
        self.runs = LiveRuns(
            self.store, lambda namespace, name, delay: self.wake("EvalRun", Key(namespace, name), delay)
        )
        self.queues: dict[str, Queue] = {}
        self.seen: defaultdict[str, dict[Key, Sighting]] = defaultdict(dict)  # by kind
        self.seen_results: dict[Key, set[str]] = {}  # the names of GateResults, by run
        self.judges: dict[Key, Evaluator] = {}  # those that have a calibration
        self.edited_at: dict[str, float] = {}  # when a spec last changed, by namespace

    def evidence(self, namespace: str) -> Evidence:
        return Evidence(self.store, namespace)

    def wake(self, kind: str, key: Key, delay: float = 0) -> None:
        self.queues[kind].wake(key, delay)

    def wake_waiting(self, kind: str, namespace: str) -> None:
        """The runs that have not started or, of a kind that has no phases, every object."""
        for key, sighting in self.seen[kind].items():
            if key.namespace == namespace and sighting.phase == "Pending":
                self.wake(kind, key)

    def note_result(self, run: Key, name: str, is_gone: bool) -> None:
        others = self.seen_results.pop(run, set()) - {name}
        if names := others if is_gone else others | {name}:
            self.seen_results[run] = names

    async def fetch(self, kind: type[Resource], key: Key) -> Body | None:
        """A live read. Watches miss deletions that happen while they reconnect."""
        if (body := await self.api.get(Collection.of(kind), *key)) is None:
            self.seen[kind.__name__].pop(key, None)
        return body

    async def report(self, kind: type[Resource], body: Body, status: Status) -> Body:
        """Writes the status if it changed, and an Event if its reason did."""
        written = await self.api.put_status(Collection.of(kind), body, status.dump())
        if written is not body:
            self._wake_dependents(written)
            if "summary" in written["status"] and "completedAt" in written["status"].keys() - body["status"].keys():
                SPENDING.setdefault(body["metadata"]["namespace"], Counter()).update(spending_of(written))
        before = health_of(status_of(body, type(status)))
        if (health := health_of(status)) and (before is None or before.reason != health.reason):
            await self._announce(body, health)
        return written

    def _wake_dependents(self, changed: Body) -> None:
        """A fetch rests on a Provider, and a calibration on a Provider, a Dataset and a run of its own."""
        metadata = changed["metadata"]
        if changed["kind"] == "Provider":
            self.wake_waiting("Dataset", metadata["namespace"])
        has_ended = changed["status"].get("phase") in get_args(FinalPhase)
        if changed["kind"] in ("Provider", "Dataset") or (
            has_ended and CALIBRATION_LABEL in metadata.get("labels", ())
        ):
            for key in self.judges:
                if key.namespace == metadata["namespace"]:
                    self.wake("Evaluator", key)

    async def _announce(self, body: Body, health: Health) -> None:
        identity = {key: body["metadata"][key] for key in ("namespace", "name", "uid")}
        where = {"kind": body["kind"], "object": "{namespace}/{name}".format(**identity), "reason": health.reason}
        log.info("%s", health.state, extra=where)  # not the message, which may quote a tenant's data
        event = {
            "metadata": {"namespace": identity["namespace"], "generateName": f"{identity['name']}-"},
            "involvedObject": {"apiVersion": API_VERSION, "kind": body["kind"], **identity},
            "type": "Warning" if health.state == "Stalled" else "Normal",
            "reason": health.reason,
            "message": health.message,
            "source": {"component": "evalops"},
            "firstTimestamp": timestamp(),
            "lastTimestamp": timestamp(),
            "count": 1,
        }
        try:
            await self.api.create(EVENTS, event)
        except UnavailableError as error:
            log.warning("an Event was lost: %s", error, extra=where)
