"""What is evaluated: one module for each kind of target, behind one interface."""

from importlib import import_module
from typing import Protocol

from evalops.api.records import Answer, Work
from evalops.errors import FatalRunError
from evalops.facilities import Facilities
from evalops.providers.cache import TRIAL


class Target(Protocol):
    async def answer(self, work: Work, /) -> Answer:
        """Raises MeasurementError if this case cannot be answered, and FatalRunError if none can."""


class _Cached:
    """Tells the cache which trial this is. Judges run later in the same task, so it holds for them too."""

    def __init__(self, target: Target) -> None:
        self._target = target

    async def answer(self, work: Work) -> Answer:
        TRIAL.set(work.trial)
        return await self._target.answer(work)


async def open_target(facilities: Facilities) -> Target:
    """The module that is named after the spec's field has an `open_target(spec, facilities)`."""
    spec = facilities.plan.spec.target
    if obstacle := spec.obstacle(on_cluster=facilities.in_pod):
        raise FatalRunError("CannotStart", obstacle)
    target: Target = await import_module(f"{__name__}.{spec.kind}").open_target(getattr(spec, spec.kind), facilities)
    return _Cached(target) if facilities.laptop.cache else target
