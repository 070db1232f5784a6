"""Production traces: what is kept of them, the windows that runs take, and what a monitor last saw."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from evalops.api.base import Model
from evalops.api.fields import CaseCondition, Digest, Duration, Name, Rate, seconds

MAX_WINDOW = "90d"


class SampleRates(Model):
    low: Rate | None = Field(None, description="The share of low-risk traces. By default 0.1.")
    medium: Rate | None = Field(None, description="That of medium ones, and of those with no risk. By default 1.")
    high: Rate | None = Field(None, description="That of high-risk ones. By default 1.")
    critical: Rate | None = Field(None, description="That of critical ones. By default 1.")


class TracePolicy(Model):
    sample: SampleRates = Field(default_factory=SampleRates, description="The share of traces to keep, by risk.")
    redact_fields: list[Annotated[str, Field(min_length=1, max_length=128)]] = Field(
        [], max_length=128, description="Attributes and JSON fields to blank, beside personal data and credentials."
    )
    retention: Duration | None = Field(None, description="How long spans are kept. By default 7d.")


class TraceSource(Model):
    window: Duration = Field(description="How far back each run looks, up to 90d.")
    where: CaseCondition | None = Field(None, description="A CEL condition on each trace's case.")
    settle: Duration = Field("30s", description="The window ends this long before the run, so late spans are in.")

    @field_validator("window", "settle")
    @classmethod
    def _is_bounded(cls, duration: str) -> str:
        if seconds(duration) > seconds(MAX_WINDOW):
            raise ValueError(f"this may be {MAX_WINDOW} at most")
        return duration


class Window(Model):
    """The traces that one run took. Times are seconds since 1970."""

    definition: Digest  # the Dataset's own digest; the pin has that of the cases
    start: float
    end: float
    feedback: float | None = None  # the mean over the traces that have some

    @property
    def fresh_until(self) -> float:
        """Twice its length, so that a monitor which runs once a window has time for its next run."""
        return self.end + 2 * (self.end - self.start)


class MonitorStatus(Model):
    run: Name | None = Field(None, description="The newest run that has ended.")
    state: Literal["green", "red", "unknown"] = Field(description="Its gates passed, failed, or could not tell.")
    message: str = Field(description="The state and its cause, in words.")
    fresh_until: str | None = Field(None, description="When its traces become too old to vouch for production.")
    figures: dict[str, int | float] = Field({}, description="What the drift metrics report.")
