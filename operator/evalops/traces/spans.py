"""A span, whichever way it was encoded."""

from typing import Any

from msgspec import Struct

from evalops.api.fields import RISKS, Risk

RISK = "evalops.risk"
MAX_ELEMENTS = 1_000_000  # of a request. Real ones reach its limit of bytes first, and empty ones would not


class TooLargeError(Exception):
    """A request is past a limit."""


def check_elements(count: int) -> None:
    if count > MAX_ELEMENTS:
        raise TooLargeError(f"a request may have {MAX_ELEMENTS:,} attributes, events and other elements")


class Event(Struct, omit_defaults=True, gc=False):
    name: str
    attributes: dict[str, Any] = {}


class Span(Struct, omit_defaults=True, gc=False):
    """Ids are hexadecimal, and times nanoseconds since 1970. One with no id marks its trace as not whole."""

    trace: str
    id: str = ""
    parent: str = ""
    name: str = ""
    start: int = 0
    end: int = 0
    attributes: dict[str, Any] = {}
    resource: dict[str, Any] = {}
    events: list[Event] = []
    error: str | None = None
    remote: bool = False  # whether its parent is in another process

    def stated(self, name: str) -> Any:
        return self.attributes.get(name, self.resource.get(name))

    @property
    def risk(self) -> Risk | None:
        """A level that is not understood must not make a trace count for less."""
        if (level := self.stated(RISK)) is None:
            return None
        word = str(level).strip().lower()
        return word if word in RISKS else "high"


def highest(*risks: Risk | None) -> Risk | None:
    return max(filter(None, risks), key=RISKS.index, default=None)
