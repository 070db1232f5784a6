"""Promotion checks, and the PromotionList kind."""

from typing import Literal

from pydantic import Field

from evalops.api.approval import DecisionName
from evalops.api.base import MESSAGE, READY, Model, Resource, Status, Validation
from evalops.api.fields import DIGEST_PATTERN, PATTERN_ADVICE, Digest, Duration, Labels, Name

LIST_NAME = "evalops"

_IMAGE_PATTERN = f"^([^@ ]+@)?{DIGEST_PATTERN[1:]}"
PATTERN_ADVICE[_IMAGE_PATTERN] = "an image named by digest, as repository@sha256:…; a tag can move after it was judged"


class Question(Model):
    gate: Name
    image: str | None = Field(None, pattern=_IMAGE_PATTERN, max_length=1024)
    components: Labels = Field({}, max_length=32)
    scope: Name | None = None
    max_age: Duration | None = None
    monitor: Name | None = None  # an EvalTask over production traces, which must be green and fresh as well

    validations = (
        Validation("has(self.image) || size(self.components) > 0", "name the candidate by its image or components"),
    )

    @property
    def digest(self) -> str | None:
        return self.image and self.image.rpartition("@")[2]


class Answer(Model):
    allowed: bool = False
    reason: str
    message: str
    run: str | None = None
    decision: DecisionName = "noGo"
    scopes: list[str] | None = None
    expires_at: str | None = None

    @property
    def is_waiting(self) -> bool:
        """Whether it may turn into a yes with no new run."""
        return self.reason in ("Pending", "ApprovalRequired")

    @property
    def is_adverse(self) -> bool:
        """Whether there is a verdict against the candidate, rather than none for it."""
        return self.reason in ("Blocked", "Error", "MonitorRed")


class Promotable(Model):
    gate: Name = Field(description="The Gate.")
    digest: Digest = Field(description="The image, by the digest that was pulled.")
    run: Name = Field(description="The newest run of this image under this gate.")
    scope: Name | None = Field(None, description="Under limitedGo, the scope that a Deployment must name.")
    expires_at: str | None = Field(None, description="When the Approvals behind it no longer suffice.")


class PromotionListStatus(Status):
    images: list[Promotable] | None = Field(None, description="What a promotion check says yes to.")


class PromotionList(Resource):
    """A namespace's promotable images, for the admission policy to read. Only the operator writes it."""

    plural = "promotionlists"
    short_names = ("evpromotions",)
    columns = (READY, MESSAGE)

    kind: Literal["PromotionList"] = "PromotionList"
    status: PromotionListStatus = Field(default_factory=PromotionListStatus, description="The images.")
