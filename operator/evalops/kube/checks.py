"""Promotion checks on a cluster: from live reads, the store and the clock, never from a status's decision."""

import asyncio
import time
from collections.abc import Iterator

from evalops.api.fields import name_of
from evalops.api.gate import Gate
from evalops.api.gate_result import GateResult, result_name
from evalops.api.plan import PinnedGate
from evalops.api.promotion import Answer, Question
from evalops.api.run import EvalRun
from evalops.api.task import EvalTask, EvalTaskStatus
from evalops.api.traces import MonitorStatus
from evalops.kube.api import AsyncApi, Body, Collection, is_observed
from evalops.kube.approvals import current_decision
from evalops.lifecycle.approvals import unapproved
from evalops.lifecycle.history import History, judgement
from evalops.lifecycle.monitors import objection
from evalops.lifecycle.promotion import Entry, answer, newest, refusal
from evalops.store.attempts import Attempts
from evalops.store.evidence import Evidence, RunEvidence


class Checks:
    def __init__(self, api: AsyncApi) -> None:
        self._api, self._history = api, History()

    async def ask(self, evidence: Evidence, question: Question, runs: list[Body] | None = None) -> Answer:
        """`runs` are the namespace's EvalRuns, if the caller has just listed them."""
        given = await self._of_candidate(evidence, question, runs)
        if question.monitor is None or given.is_adverse:
            return given
        monitor = await self._monitor(evidence.path, question.monitor)
        against = objection(question.monitor, monitor, time.time())
        return against if against and (given.allowed or against.is_adverse) else given

    async def _monitor(self, namespace: str, name: str) -> MonitorStatus | None:
        task = await self._api.get(Collection.of(EvalTask), namespace, name)
        if task is None or not is_observed(task) or "deletionTimestamp" in task["metadata"]:
            return None
        return EvalTaskStatus.model_validate(task["status"]).monitor

    async def _of_candidate(self, evidence: Evidence, question: Question, runs: list[Body] | None) -> Answer:
        api, namespace = self._api, evidence.path
        # The objects are read before the store, so that a run which is pinned meanwhile is seen in one or the other.
        runs = await api.items(Collection.of(EvalRun), namespace) if runs is None else runs
        found = await asyncio.to_thread(newest, question, self._entries(evidence, runs))
        if isinstance(found, Answer):
            return found
        folder = evidence.run(found.uid)
        judged = await asyncio.to_thread(judgement, folder, question.gate)
        if not any(run["metadata"]["uid"] == found.uid and "deletionTimestamp" not in run["metadata"] for run in runs):
            if judged and judged[1].outcome in ("blocked", "error"):
                return answer(question, found, *judged, unapproved(judged[1]), time.time())
            return refusal("RunDeleted", f"the newest run, {found.name}, was deleted; run again", found)
        result, gate = await asyncio.gather(
            api.get(Collection.of(GateResult), namespace, result_name(found.name, question.gate)),
            api.get(Collection.of(Gate), namespace, question.gate),
        )
        if result and result["spec"]["runUID"] == found.uid and result["status"]["outcome"] == "error":
            # A run that was given up has no conclusion, or one that came too late.
            return refusal("Error", f"run {found.name}: {result['status']['conditions'][0]['message']}", found)
        if not judged or not result or result["spec"]["runUID"] != found.uid:
            return refusal("Pending", f"the verdict of run {found.name} is being written", found)
        pinned, verdict = judged
        decision = await current_decision(api, result, verdict, pinned.spec.approval, folder)
        given = answer(question, found, pinned, verdict, decision, time.time())
        if given.is_adverse:
            return given
        # An attempt that overlapped this one may have failed only after this verdict was written.
        if others := await asyncio.to_thread(_critical_attempts, folder):
            return refusal("Blocked", f"run {others[0]}, of the same candidate, had a critical failure", found)
        return _gate_fault(gate, pinned, found) or given

    def _entries(self, evidence: Evidence, runs: list[Body]) -> Iterator[Entry]:
        """Newest first. A run that is not pinned will start after all that are, unless it has ended."""
        unpinned = [run for run in runs if not run["status"].get("planDigest")]
        ended = sorted((run for run in unpinned if run["status"].get("completedAt")), key=_created_at)
        yield from (_unpinned(run) for run in unpinned if not run["status"].get("completedAt"))
        created = {run["metadata"]["uid"]: _created_at(run) for run in runs}
        for entry in self._history.entries(evidence):
            while ended and _created_at(ended[-1]) >= (created.get(entry.uid) or entry.answered_at or ""):
                yield _unpinned(ended.pop())
            yield entry
        yield from map(_unpinned, reversed(ended))


def _critical_attempts(run: RunEvidence) -> list[str]:
    return Attempts(run.namespace, run.started_plan()).others_with_critical_failure()


def _created_at(run: Body) -> str:
    return str(run["metadata"]["creationTimestamp"])


def _unpinned(run: Body) -> Entry:
    spec = run["spec"]
    target = spec["target"]
    return Entry(
        name=run["metadata"]["name"],
        uid=run["metadata"]["uid"],
        gates=tuple(map(name_of, spec["gates"])),
        components=spec["components"],
        reference=(target.get("container") or target.get("python") or {}).get("image"),
        has_ended="completedAt" in run["status"],
        is_pinned=False,
        inherits="run" in target.get("recorded", {}),
    )


def _gate_fault(gate: Body | None, pinned: PinnedGate, entry: Entry) -> Answer | None:
    if gate is None or "deletionTimestamp" in gate["metadata"]:
        return refusal("GateChanged", f"Gate {pinned.name} no longer exists", entry)
    if not is_observed(gate):
        return refusal("Pending", f"Gate {pinned.name} has just been edited", entry)
    if gate["status"].get("digest") != pinned.digest or gate["spec"]["stage"] != "active":
        return refusal("GateChanged", f"Gate {pinned.name} is no longer what judged run {entry.name}; run again", entry)
    return None
