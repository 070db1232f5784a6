"""Choosing cases, and choosing the run to compare with."""

from typing import Self

from pydantic import Field, model_validator

from evalops.api.base import Model, Validation, exactly_one
from evalops.api.fields import RISKS, CaseCondition, Duration, Labels, Name, Rate

CASE_FIELD_PATTERN = (
    r"^(case\.)?(id|tags|scenario|risk|dataset|purpose|expected|(metadata|context|input|expected)\..+)$"
)


class Sample(Model):
    by: str = Field("risk", pattern=CASE_FIELD_PATTERN, max_length=256, description="The case field that picks a rate.")
    rates: dict[str, Rate] = Field(
        min_length=1, description="The share of cases to keep for each value. Values that are not listed keep none."
    )

    @model_validator(mode="after")
    def _names_risks(self) -> Self:
        if self.by.removeprefix("case.") == "risk" and (unknown := sorted(self.rates.keys() - set(RISKS))):
            raise ValueError(f"{unknown[0]} is no risk; use {', '.join(RISKS)}")
        return self


class Baseline(Model):
    run: Name | None = Field(None, description="A completed run, by name.")
    selector: Labels | None = Field(
        None,
        min_length=1,
        max_length=16,
        description="The newest run that has these labels and passed this run's gates.",
    )
    earlier: Duration | None = Field(
        None, description="The newest completed run on the same windows of traces, taken at least this much earlier."
    )

    validations = (exactly_one("run", "selector", "earlier"),)


class Select(Model):
    where: CaseCondition | None = Field(None, description="A CEL condition on the case.")
    sample: Sample | None = Field(None, description="A share of the cases, stable by id.")
    limit: int | None = Field(None, ge=1, description="The most cases to keep, stable by id.")

    validations = (Validation("has(self.where) || has(self.sample) || has(self.limit)", "set where, sample or limit"),)
