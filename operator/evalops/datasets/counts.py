"""Cases by risk, state, scenario and tag, in bounded memory and a small status."""

from collections import Counter

from evalops.api.dataset import Counts
from evalops.api.fields import RISKS
from evalops.api.records import Case
from evalops.datasets.values import STATES
from evalops.text import shorten

OTHER = "(other)"
_TRACKED = 10_000
_SHOWN = 40
_NAME_LENGTH = 60


class Tally:
    def __init__(self) -> None:
        self._risks: dict[str, int] = dict.fromkeys(RISKS, 0)
        self._states: dict[str, int] = dict.fromkeys(STATES, 0)
        self._scenarios: dict[str, int] = {}
        self._tags: dict[str, int] = {}

    @property
    def cases(self) -> int:
        return sum(self._risks.values())

    def add(self, case: Case) -> None:
        self._risks[case.risk] += 1
        self._states[case.state] += 1
        if case.scenario:
            _count(self._scenarios, case.scenario)
        for tag in case.tags:
            _count(self._tags, tag)

    def counts(self) -> Counts:
        return Counts(
            risk={risk: count for risk, count in self._risks.items() if count},
            state={state: count for state, count in self._states.items() if count},
            scenario=_commonest(self._scenarios),
            tag=_commonest(self._tags),
        )


def _count(counts: dict[str, int], name: str) -> None:
    if name not in counts:
        name = shorten(name, _NAME_LENGTH)
        name = name if len(counts) < _TRACKED or name in counts else OTHER
    counts[name] = counts.get(name, 0) + 1


def _commonest(counts: dict[str, int]) -> dict[str, int]:
    shown = dict(Counter({name: count for name, count in counts.items() if name != OTHER}).most_common(_SHOWN))
    rest = sum(counts.values()) - sum(shown.values())
    return shown | {OTHER: rest} if rest else shown
