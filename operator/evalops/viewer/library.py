"""The runs of a store, as the viewer asks for them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from evalops.errors import InputError, UnavailableError
from evalops.reports.subject import Subject
from evalops.reviews.desk import Clerk
from evalops.store.evidence import Evidence
from evalops.viewer.index import RunIndex
from evalops.viewer.queue import Queue

_OPEN_RUNS = 2
_READERS = 8


class Library:
    """Methods block, and are thread-safe."""

    def __init__(self, evidence: Evidence, clerk: Clerk) -> None:
        self._evidence, self._clerk = evidence, clerk
        self._queue: tuple[str, Queue] | None = None
        self._ended: dict[str, dict[str, Any]] = {}
        self._open: dict[tuple[str, str | None], RunIndex] = {}
        self._opening = threading.Lock()

    def runs(self, limit: int) -> dict[str, Any]:
        """The newest first. One that cannot be read is named, and hides no other."""
        uids = self._evidence.run_uids()
        with ThreadPoolExecutor(_READERS) as readers:
            found = list(readers.map(self._heading, uids[:limit]))
        return {
            "total": len(uids),
            "more": len(uids) > limit,
            "runs": [each for each in found if isinstance(each, dict)],
            "problems": [each for each in found if isinstance(each, str)],
        }

    def _heading(self, uid: str) -> dict[str, Any] | str | None:
        if uid in self._ended:
            return self._ended[uid]
        folder = self._evidence.run(uid)
        try:
            if (plan := folder.plan()) is None:  # its start was cut short
                return None
            subject = Subject.of(folder, plan)
        except (InputError, UnavailableError) as error:
            return str(error)
        heading = subject.heading()
        if subject.is_final:
            self._ended[uid] = heading
        return heading

    def queue(self, uid: str) -> Queue:
        with self._opening:
            if self._queue is None or self._queue[0] != uid:
                self._queue = uid, Queue(self._evidence, uid, self._clerk)
            return self._queue[1]

    def index(self, uid: str, baseline: str | None, refresh: bool = False) -> RunIndex:
        """With `refresh`, a run that had not ended is read again."""
        key = uid, baseline
        with self._opening:
            index = self._open.pop(key, None)
            if index is None or (refresh and not index.is_whole):
                while len(self._open) >= _OPEN_RUNS:
                    del self._open[next(iter(self._open))]
                run = Subject.named(self._evidence, uid)
                index = RunIndex(run, run.baseline(baseline))
            self._open[key] = index
            return index
