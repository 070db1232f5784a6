"""What a check's test gives."""

from collections.abc import Callable

from evalops.api.scope import CaseScope

# Whether it holds, and the fact in words. Most checks pass, so the words are made only on demand.
Finding = tuple[bool, Callable[[], str]]
Test = Callable[[CaseScope], Finding]


class UnfitError(Exception):
    """The output lacks what the check is about. That fails it, also under `negate`."""
