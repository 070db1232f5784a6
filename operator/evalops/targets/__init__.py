"""What is evaluated: one module for each kind of target, behind one interface."""

from importlib import import_module
from typing import Protocol

from evalops.api.records import Answer, Work
from evalops.facilities import Facilities


class Target(Protocol):
    async def answer(self, work: Work, /) -> Answer:
        """Raises MeasurementError if this case cannot be answered, and FatalRunError if none can."""


async def open_target(facilities: Facilities) -> Target:
    """The module that is named after the spec's field has an `open_target(spec, facilities)`."""
    spec = facilities.plan.spec.target
    target: Target = await import_module(f"{__name__}.{spec.kind}").open_target(getattr(spec, spec.kind), facilities)
    return target
