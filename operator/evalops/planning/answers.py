"""An earlier run's answers, found by case. They are kept on disk, so memory stays flat."""

import hashlib
import sqlite3
from typing import Self

import msgspec

from evalops.api.records import Answer, Case, case_key
from evalops.store.evidence import RunEvidence

_decode = msgspec.json.Decoder(Answer | None).decode


def _key(dataset: str, case: Case) -> bytes:
    """An answer to a question that has since been edited is no answer to the new one."""
    asked = [case_key(dataset, case.id), case.input, case.context, [turn.input for turn in case.turns]]
    return hashlib.blake2b(msgspec.json.encode(asked, order="sorted"), digest_size=16).digest()


class EarlierAnswers:
    def __init__(self, run: RunEvidence) -> None:
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE answers (key, trial, answer)")
        rows = (
            (_key(result.dataset, result.case), result.trial, msgspec.json.encode(result.answer))
            for result in run.results(run.started_plan())
        )
        self._database.executemany("INSERT INTO answers VALUES (?, ?, ?)", rows)
        self._database.execute("CREATE INDEX by_case ON answers (key, trial)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def trials(self, dataset: str, case: Case) -> dict[int, Answer | None]:
        query = "SELECT trial, answer FROM answers WHERE key = ? ORDER BY trial"
        return {trial: _decode(answer) for trial, answer in self._database.execute(query, (_key(dataset, case),))}
