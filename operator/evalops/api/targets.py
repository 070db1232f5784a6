"""What a run evaluates."""

from typing import Any

from pydantic import Field, field_validator

from evalops.api.base import Model, exactly_one
from evalops.api.fields import Name, TargetTemplate


class ModelTarget(Model):
    provider: Name = Field(description="The Provider that serves the model.")
    name: str = Field(min_length=1, max_length=256, description="The model's name at the Provider.")
    system: TargetTemplate | None = Field(None, description="A template of the system message.")
    prompt: TargetTemplate | None = Field(None, description="A template of the user message. By default, the input.")
    parameters: dict[str, Any] = Field({}, description="Sent as they are, such as temperature. Nothing else is added.")

    @field_validator("parameters")
    @classmethod
    def _leave_ours(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted(parameters.keys() & {"model", "messages", "stream"}):
            raise ValueError(f"remove {', '.join(taken)}: evalops sets that itself")
        return parameters


class RecordedTarget(Model):
    run: Name | None = Field(None, description="Scores this earlier run's answers again, instead of the cases' own.")


class Target(Model):
    model: ModelTarget | None = Field(None, description="A chat model.")
    recorded: RecordedTarget | None = Field(None, description="Calls nothing: scores each case's own output and trace.")

    validations = (exactly_one("model", "recorded"),)

    @property
    def kind(self) -> str:
        return next(name for name, value in self if value is not None)

    @property
    def name(self) -> str | None:
        """The model, image, function or path that is called."""
        return self.model.name if self.model else None

    def prompt_text(self) -> str:
        """The fixed text that every case is sent with."""
        return "\n".join(filter(None, (self.model.system, self.model.prompt))) if self.model else ""

    def providers(self) -> list[str]:
        """The Providers that it calls."""
        return [self.model.provider] if self.model else []
