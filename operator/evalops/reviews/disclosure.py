"""What a cluster shows of a review's records."""

import msgspec

from evalops.api.ballots import Ballot
from evalops.datasets.holdouts import WITHHELD
from evalops.store.evidence import Evidence
from evalops.store.reviews import BALLOTS, CLOSING


def shown_record(evidence: Evidence, key: str, withheld: bool) -> bytes | None:
    """None if the file itself may be shown. Nobody sees a vote before the closing, and reasons may quote holdouts."""
    match key.split("/", 2):
        case ["runs", uid, name] if name.startswith(BALLOTS):
            run = evidence.run(uid)
            if (withheld or not run.has(CLOSING)) and (ballot := run.load(name, Ballot)):
                return msgspec.json.encode(ballot.blind().dump())
        case ["runs", uid, name] if name == CLOSING and withheld and (closing := evidence.run(uid).closing()):
            shown = closing.dump()
            for vote in (vote for settlement in shown["settlements"] for vote in settlement["votes"]):
                vote["reason"] = WITHHELD
            return msgspec.json.encode(shown)
    return None
