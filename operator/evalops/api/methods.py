"""An Evaluator's ways to judge that call no model, apart from checks."""

from typing import Literal

from pydantic import Field

from evalops.api.base import Model
from evalops.api.fields import Rate


class Retrieval(Model):
    k: int = Field(10, ge=1, le=1_000_000, description="The rank at which recall, precision and ndcg are cut off.")
    metric: Literal["recall", "precision", "ndcg", "mrr", "map"] = Field(
        "recall", description="The measure that is a case's score. All five are reported."
    )
    min: Rate = Field(1, description="The lowest score with which a case passes.")
