"""A person's Reviews on their way to a cluster. Reviewers cannot read Reviews, so the evidence says what counted."""

from collections.abc import Collection as Places
from functools import cached_property

from tenacity import RetryError, Retrying, retry_if_result, stop_after_delay, wait_fixed

from evalops.api import API_VERSION
from evalops.api.methods import Panel
from evalops.api.review import Review, ReviewSpec
from evalops.api.run import EvalRun
from evalops.errors import UnavailableError
from evalops.kube.api import Api, ApiError, Body, Collection, user_of
from evalops.kube.gateway import NO_OPERATOR, PATIENCE_SECONDS
from evalops.reviews.sitting import Sitting

POLICY = "evalops-reviews"
UNGUARDED = "ReviewsUnverified"  # the reason of a run whose Reviews no admission policy vouches for


class ClusterClerk:
    def __init__(self, api: Api, namespace: str) -> None:
        self._api, self._namespace = api, namespace

    @cached_property
    def _user(self) -> Body:
        return user_of(self._api)

    @property
    def reviewer(self) -> str:
        return str(self._user["username"])

    def groups_for(self, panel: Panel) -> list[str] | None:
        shared = [group for group in panel.reviewers.groups if group in self._user.get("groups", ())]
        return shared if shared or not panel.reviewers.groups else None

    def refresh(self, sitting: Sitting) -> None:
        sitting.catch_up()

    def hand_in(self, sitting: Sitting, specs: list[ReviewSpec], places: Places[int]) -> None:
        run = sitting.plan.run
        owner = {"apiVersion": API_VERSION, "kind": "EvalRun", "name": run.name, "uid": run.uid}
        metadata = {"generateName": f"{run.name}-", "ownerReferences": [owner]}
        try:
            found = self._api.get(Collection.of(EvalRun).path(self._namespace, run.name)) or {}
            for condition in found.get("status", {}).get("conditions", ()):
                if condition["reason"] == UNGUARDED:
                    raise UnavailableError(condition["message"])
            for spec in specs:
                body = {"apiVersion": API_VERSION, "kind": "Review", "metadata": metadata, "spec": spec.dump()}
                self._api.call("POST", Collection.of(Review).path(self._namespace), body)
        except ApiError as error:
            if error.status == 403:
                raise UnavailableError(f"{error}; ask for the ClusterRole evalops-reviewer in this namespace") from None
            raise

        def is_unheard() -> bool:
            sitting.catch_up()
            return not sitting.closing and any(sitting.tally.is_open_to(place, self.reviewer) for place in places)

        try:
            Retrying(retry=retry_if_result(bool), stop=stop_after_delay(PATIENCE_SECONDS), wait=wait_fixed(0.2))(
                is_unheard
            )
        except RetryError:
            raise UnavailableError(f"your Reviews are made, but no operator counted them; {NO_OPERATOR}") from None
