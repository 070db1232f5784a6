"""Figures as every report words them."""

from collections.abc import Mapping


def percent(rate: float) -> str:
    """Only a perfect rate reads as 100%."""
    return f"{min(rate, 0.999) if rate < 1 else rate:.1%}"


def points(drop: Mapping[str, float]) -> tuple[str, str]:
    """A drop in the pass rate as a signed change, and its interval."""
    change, low, high = (f"{0.0 - 100 * drop[end]:+.1f}" for end in ("value", "high", "low"))
    return f"{change} points", f"(95% interval {low} to {high})"
