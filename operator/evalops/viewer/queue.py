"""The review queue, as the page asks for it. It shows no evaluator's verdict and no other person's."""

import threading
from typing import Annotated, Any

import msgspec

from evalops.api.records import Result
from evalops.api.review import MAX_REASON
from evalops.errors import InputError
from evalops.reports.cards import TEXT_LIMIT, detail
from evalops.reviews.desk import Clerk, Desk, Mark, is_withheld, withheld_advice
from evalops.store.evidence import Evidence
from evalops.text import shorten
from evalops.viewer.shelf import Shelf


class Given(msgspec.Struct, forbid_unknown_fields=True):
    item: int
    passed: bool
    reason: Annotated[str, msgspec.Meta(max_length=MAX_REASON)] = ""


class Queue:
    """One run's. Methods block, and are thread-safe."""

    def __init__(self, evidence: Evidence, uid: str, clerk: Clerk) -> None:
        self._desk, self._lock = Desk(*evidence.find_run(uid), clerk), threading.Lock()
        self._shelf, self._shown = Shelf(self._desk.plan.results), set[int]()
        for place, result in self._desk.answers(self._desk.waiting()):  # what is not open now never will be
            if not is_withheld(result):
                self._shelf.add(result)
                self._shown.add(place)
        self._shelf.seal()

    def listing(self) -> dict[str, Any]:
        desk = self._desk
        with self._lock:
            desk.clerk.refresh(desk.sitting)
            waiting, tally = desk.waiting(), desk.sitting.tally
            items = [
                {"item": place, **desk.questions[place].model_dump(include={"case_id", "trial", "critical"})}
                for place in waiting
                if place in self._shown
            ]
            return {
                "name": desk.plan.run.name,
                "uid": desk.plan.run.uid,
                "reviewer": desk.clerk.reviewer,
                "progress": None if desk.sitting.closing else tally.progress(),
                "obstacle": desk.obstacle(),
                "withheld": withheld_advice(desk.plan) if len(items) < len(waiting) else None,
                "items": items,
            }

    def _result(self, place: int) -> Result:
        if place not in self._shown:
            raise InputError(f"item {place} is not in your queue")
        return self._shelf.get(self._desk.questions[place].seq)

    def item(self, place: int) -> dict[str, Any]:
        with self._lock:
            result = self._result(place)
        card = {name: value for name, value in detail(result).items() if name not in ("evaluations", "outcome")}
        rubric = self._desk.rubric(place, result)
        card |= {"rubric": shorten(rubric, TEXT_LIMIT), "shortened": card["shortened"] or len(rubric) > TEXT_LIMIT}
        return {**card, "evaluator": self._desk.questions[place].evaluator}

    def submit(self, labels: list[Given]) -> dict[str, Any]:
        with self._lock:
            if strays := [label.item for label in labels if label.item not in self._shown]:
                raise InputError(f"item {strays[0]} is not in your queue")
            counted = self._desk.submit({label.item: Mark(label.passed, label.reason.strip()) for label in labels})
        return {"counted": counted}
