"""Calls to one Provider: their limits, retries and cache."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import monotonic
from typing import Generic, Protocol, TypeVar

from evalops.api.records import Usage
from evalops.errors import FatalRunError, MeasurementError
from evalops.providers import calls
from evalops.providers.cache import Kept, ReplyCache
from evalops.providers.clock import Clock
from evalops.providers.endpoint import Endpoint
from evalops.providers.faults import CallError, error_of_reply
from evalops.providers.secrecy import Redactor
from evalops.providers.throttle import Throttle
from evalops.providers.transport import CONNECT_SECONDS, Transport

FAILURES_IN_A_ROW = 50  # of a kind that has nothing to do with the case
BYTES_PER_TOKEN = 4  # until a reply gives the count
FIRST_BACKOFF_SECONDS = 0.4


class Metered(Protocol):
    @property
    def usage(self) -> Usage | None: ...


T = TypeVar("T", bound=Metered)


@dataclass(frozen=True, slots=True)
class Reading(Generic[T]):
    """How a reply is understood. Both raise MeasurementError for one that cannot be."""

    read: Callable[[bytes], T]
    join: Callable[[bytes], bytes] | None = None  # turns a stream into one reply


class Connection:
    def __init__(self, endpoint: Endpoint, retries: int, redactor: Redactor, cache: ReplyCache | None = None) -> None:
        self.spec = endpoint.spec
        self.throttle = Throttle(self.spec.limits)
        self.before_retry: Callable[[], Awaitable[None]] | None = None  # its time is not the case's
        self._endpoint = endpoint
        self._name = endpoint.title.removeprefix("Provider ")
        self._retries = retries
        self._redactor = redactor
        self._cache = cache
        self._successes = 0
        self._failures_in_a_row = 0
        self._transport = Transport(endpoint)

    def url(self, path: str) -> str:
        return str(self._endpoint.url(path))

    async def close(self) -> None:
        await self._transport.close()

    async def is_ready(self, url: str) -> bool:
        try:
            status, _, _ = await self._transport.exchange(url, None, CONNECT_SECONDS)
        except (CallError, TimeoutError):
            return False
        return 200 <= status < 300

    async def post(self, url: str, body: bytes, clock: Clock, reading: Reading[T]) -> T:
        if cache := self._cache:
            key, before = cache.key(url, body), clock.latency
            if kept := await cache.get(key):
                clock.latency += kept.latency
                return reading.read(kept.reply)
        streamed = reading.join is not None
        try:
            reply = await self._attempt(url, body, clock, streamed)
        except CallError as first:
            try:
                reply = await self._retry(first, lambda: self._attempt(url, body, clock, streamed))
            except CallError as error:
                raise self._give_up(error) from None
        if reading.join:
            reply = self._redactor.answer(reading.join(reply))  # a key may have come in pieces
        understood = reading.read(reply)
        if self.throttle.counts_tokens:
            self._settle(understood.usage, body, reply)
        if cache:
            await cache.put(key, Kept(reply, clock.latency - before))
        return understood

    def _settle(self, usage: Usage | None, body: bytes, reply: bytes) -> None:
        if usage and usage.input_tokens is not None and usage.output_tokens is not None:
            self.throttle.spend(usage.input_tokens + usage.output_tokens - len(body) // BYTES_PER_TOKEN)
        else:
            self.throttle.spend(len(reply) // BYTES_PER_TOKEN)

    async def _attempt(self, url: str, body: bytes, clock: Clock, streamed: bool) -> bytes:
        tokens = len(body) // BYTES_PER_TOKEN
        if not self.throttle.try_enter(tokens):
            await self.throttle.enter(tokens)
        started = monotonic()
        try:
            status, head, reply = await self._transport.exchange(url, body, clock.left, streamed)
            if not 200 <= status < 300:
                raise error_of_reply(status, head, self._redactor.error(reply))
        except TimeoutError:
            calls.failed(self._name)
            raise clock.expired(self._endpoint.title) from None
        except CallError as error:
            calls.failed(self._name, error.throttled)
            if error.throttled:
                self.throttle.rejected(started, error.wait or 0)
            raise
        finally:
            elapsed = monotonic() - started
            clock.left -= elapsed
            self.throttle.leave()
        clock.latency += elapsed
        calls.answered(self._name, elapsed)
        self._successes += 1
        self._failures_in_a_row = 0
        self.throttle.succeeded()
        return self._redactor.answer(reply)

    async def _retry(self, last: CallError, call: Callable[[], Awaitable[bytes]]) -> bytes:
        """Kept off the path of calls that succeed at once, where it would cost more than the call."""
        import tenacity

        spent, successes = 0, self._successes
        first = FIRST_BACKOFF_SECONDS
        backoff = tenacity.wait_exponential(multiplier=first, max=20) + tenacity.wait_random(0, 0.75 * first)

        def exhausted(_: tenacity.RetryCallState) -> bool:
            nonlocal spent, successes
            # Being pushed back while other calls get through is slowing down, not failing.
            spent += not (last.throttled and self._successes > successes)
            successes = self._successes
            return spent > self._retries

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, CallError) and error.transient),
            wait=lambda state: last.wait or backoff(state),
            stop=exhausted,
            reraise=True,
        )
        async for attempt in retrying:
            with attempt:
                if attempt.retry_state.attempt_number > 1:
                    if self.before_retry:
                        await self.before_retry()
                    try:
                        return await call()
                    except CallError as error:
                        last = error
                raise last
        raise last

    def _give_up(self, error: CallError) -> Exception:
        message = f"{self._endpoint.title}: {error.message}"
        if error.systemic:
            self._failures_in_a_row += 1
            never_reached = error.transient and not self._successes
            if never_reached or self._failures_in_a_row >= FAILURES_IN_A_ROW:
                return FatalRunError(error.systemic, message)
        return FatalRunError(error.fatal, message) if error.fatal else MeasurementError(message)
