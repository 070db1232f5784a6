"""Prices and sums of usage. What is unknown in one part is unknown in the whole."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from evalops.api.provider import Price
from evalops.api.records import Usage

N = TypeVar("N", int, float)


def add_cost(usage: Usage | None, price: Price) -> None:
    if usage and usage.cost is None and usage.input_tokens is not None and usage.output_tokens is not None:
        usage.cost = (usage.input_tokens * price.input + usage.output_tokens * price.output) / 1e6


def total_usage(parts: Sequence[Usage | None]) -> Usage | None:
    known = [part for part in parts if part is not None]
    if len(known) < len(parts):
        return None
    return Usage(
        _sum(part.input_tokens for part in known),
        _sum(part.output_tokens for part in known),
        _sum(part.cost for part in known),
    )


def _sum(amounts: Iterable[N | None]) -> N | None:
    total: N = 0
    for amount in amounts:
        if amount is None:
            return None
        total += amount
    return total
