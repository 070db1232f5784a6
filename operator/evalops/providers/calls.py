"""How this process's calls to each Provider went, since it last told the gateway."""

from bisect import bisect_left
from collections import defaultdict

from evalops.api.wire import LATENCY_BOUNDS, Calls

_untold: defaultdict[str, Calls] = defaultdict(Calls)


def answered(provider: str, seconds: float) -> None:
    calls = _untold[provider]
    calls.answered[bisect_left(LATENCY_BOUNDS, seconds)] += 1
    calls.seconds += seconds


def failed(provider: str, throttled: bool = False) -> None:
    calls = _untold[provider]
    calls.throttled += throttled
    calls.failed += not throttled


def take() -> dict[str, Calls]:
    taken = dict(_untold)
    _untold.clear()
    return taken
