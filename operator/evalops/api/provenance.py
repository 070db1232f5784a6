"""What a cluster stores of the people behind a run, since its objects do not outlive it."""

from evalops.api.approval import DecisionName
from evalops.api.base import Model

CREATED_BY = "evalops.io/created-by"  # an annotation, which an admission policy ties to the requester
CREATORS = "creators.json"


class Creators(Model):
    users: dict[str, str]  # by Kind/name


class DecisionRecord(Model):
    """One for each change in a gate's Approvals that count, so the last also shows a withdrawal."""

    decision: DecisionName
    at: str
    expires_at: str | None = None
    scopes: list[str] = []
    approvals: list[str] = []  # by UID
