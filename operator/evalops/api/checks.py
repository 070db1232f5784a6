"""One check of a `checks` evaluator."""

from typing import Any, Literal

from pydantic import Field

from evalops.api.base import Model, Validation
from evalops.api.fields import Regex

CheckType = Literal[
    "equals", "contains", "regex", "number", "json", "jsonSchema", "cel", "toolCalls", "state", "pii", "fromCase"
]
Match = Literal["any", "none", "all", "ordered", "exact"]


class Check(Model):
    type: CheckType = Field(description="What to test.")
    value: Any = Field(
        None, description="What to compare with: a value with templates at its leaves. By default, `expected`."
    )
    match: Match | None = Field(None, description="How a list of values must be found.")
    ignore_case: bool = Field(False, description="Whether letter case is ignored.")
    negate: bool = Field(False, description="Whether the test must not hold. An error stays an error.")
    extract: Regex | None = Field(None, description="Tests the last match's first group instead of the whole output.")
    extract_value: Regex | None = Field(None, description="Takes the last match's first group from the value.")
    tolerance: float | None = Field(None, ge=0, description="For `number`: the largest difference that is equal.")

    validations = (
        Validation("!has(self.tolerance) || self.type == 'number'", "tolerance is for checks of type number"),
        Validation(
            "!(self.type in ['json', 'jsonSchema', 'cel', 'pii', 'fromCase'])"
            " || !(has(self.match) || has(self.extractValue) || self.ignoreCase)",
            "checks of type json, jsonSchema, cel, pii and fromCase take no match, extractValue or ignoreCase",
        ),
        Validation(
            "!(self.type in ['toolCalls', 'state'])"
            " || !(has(self.extract) || has(self.extractValue) || self.ignoreCase)",
            "checks of type toolCalls and state take no extract, extractValue or ignoreCase",
        ),
        Validation(
            "!has(self.match) || !(self.type in ['equals', 'number', 'state']) || self.match != 'ordered'",
            "match: ordered is for checks of type contains, regex and toolCalls",
        ),
        Validation(
            "!has(self.match) || !(self.type in ['number', 'state', 'regex']) || self.match != 'exact'",
            "match: exact is for checks of type equals, contains and toolCalls",
        ),
    )
