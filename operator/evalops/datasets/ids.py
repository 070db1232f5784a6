"""Gives each case an id, and finds repeated ones in a few bytes a case."""

from array import array
from hashlib import blake2b

from evalops.api.records import Case
from evalops.datasets.values import canonical
from evalops.text import quote


class _KeySet:
    """64-bit keys in one flat table, which takes a quarter of the memory of a `set`."""

    def __init__(self) -> None:
        self._slots = array("q", [0]) * (1 << 15)
        self._room = len(self._slots) // 2

    def add(self, key: int) -> bool:
        """Whether it is new."""
        slots, key = self._slots, key or 1
        place = key % len(slots)
        while found := slots[place]:
            if found == key:
                return False
            place -= 1  # a negative index wraps round
        slots[place] = key
        self._room -= 1
        if not self._room:
            self._slots = array("q", [0]) * (2 * len(slots))
            self._room = len(slots)
            for kept in filter(None, slots):
                self.add(kept)
        return True


class Ids:
    def __init__(self) -> None:
        self._cases = _KeySet()
        self._trials = _KeySet()
        self._standings = _KeySet()
        self._copies: dict[int, int] = {}
        self._has_trials: bool | None = None

    def admit(self, case: Case) -> bool:
        """Fills in a missing id. Returns False for a further trial of a known case; a repeated id is a ValueError."""
        trial = case.trial
        if self._has_trials is not (trial is not None):
            if self._has_trials is not None:
                raise ValueError("some rows have a trial and some have none; give one to all of them, or to none")
            self._has_trials = trial is not None
        rows = self._cases if trial is None else self._trials
        suffix = "" if trial is None else f"\n{trial}"
        if case.id:
            if not rows.add(hash(case.id + suffix)):
                raise ValueError(_repeated(case))
        else:
            content = (case.input, case.context, case.expected)
            case.id = name = blake2b(
                canonical((*content, case.turns) if case.turns else content), digest_size=8
            ).hexdigest()
            key = hash(name + suffix)
            while not rows.add(hash(case.id + suffix)):
                self._copies[key] = copy = self._copies.get(key, 1) + 1
                case.id = f"{name}-{copy}"
        if trial is None:
            return True
        is_new = self._cases.add(hash(case.id))
        # Otherwise a failed trial could be set aside alone, or counted at a lower risk.
        if self._standings.add(hash((case.id, case.risk, case.state))) and not is_new:
            raise ValueError(f"an earlier trial of {quote(case.id)} has another risk or state; give them all the same")
        return is_new


def _repeated(case: Case) -> str:
    if case.trial is None:
        return f"an earlier row has the id {quote(case.id)}; change one, or number repeated runs in a trial column"
    return f"an earlier row has the id {quote(case.id)} and trial {case.trial}; change or remove one"
