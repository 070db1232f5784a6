"""What a failed HTTP reply means: try again, give up on the case, or stop the run."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from evalops.text import as_text, shorten

MAX_RETRY_AFTER = 300.0
_BILLING = ("insufficient_quota", "credit_balance_exhausted", "spend_limit_exceeded", "billing_error")


@dataclass
class CallError(Exception):
    message: str
    transient: bool = False
    throttled: bool = False
    wait: float | None = None  # what the server asked for
    fatal: str | None = None  # why no other call can succeed
    systemic: str | None = None  # why no other call can succeed, if it goes on


def error_of_reply(status: int, head: list[bytes], body: bytes) -> CallError:
    """`head` has the reply's header lines."""
    fields = (line.decode("latin-1").partition(":") for line in head)
    headers = {name.lower(): value.strip() for name, _, value in fields}
    error = _error_object(body)
    detail = as_text(error.get("message") or body[:1000].decode(errors="replace"))
    message = f"HTTP {status}: {shorten(' '.join(detail.split()), 300)}".removesuffix(": ")
    if status == 402 or any(str(error.get(field)).endswith(_BILLING) for field in ("type", "code")):
        return CallError(f"{message}; add credit or raise the limit, then run again", fatal="ProviderOutOfCredit")
    if status == 401:
        return CallError(f"{message}; check the Provider's credential", fatal="ProviderUnauthorized")
    if 300 <= status < 400:
        return CallError(f"{message}; redirects are not followed, so correct the url", systemic="ProviderRefused")
    advice = headers.get("x-should-retry")
    transient = advice == "true" or (advice != "false" and (status in (408, 409, 429) or status >= 500))
    if transient:
        return CallError(message, transient=True, throttled=status in (429, 529), wait=_retry_after(headers))
    return CallError(message, systemic="ProviderRefused" if status in (403, 404, 405) else None)


def _error_object(body: bytes) -> dict[str, Any]:
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        error = msgspec.json.decode(body, type=dict).get("error")
        return error if isinstance(error, dict) else {"message": error}
    return {}


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for read in readings:
        with suppress(KeyError, ValueError):
            if math.isfinite(wait := read()):
                return min(max(wait, 0), MAX_RETRY_AFTER)
    return None
